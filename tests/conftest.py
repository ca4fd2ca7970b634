"""Fixtures: a scratch directory for each test, and the test programs, built once."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from compiling import Builder
from harness import TIMEOUT, need

# A background job or nohup starts with some of these ignored, which every program would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
for number in signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1:
    signal.signal(number, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_SETMASK, [])
# No test asks a server for debug files, but for one that it has started itself.
for variable in [name for name in os.environ if name.startswith("DEBUGINFOD_")]:
    del os.environ[variable]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith("CALLTAP_") or name == "PERF_DATA_ROOT":
            monkeypatch.delenv(name)
    for name in ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
                 "OMPI_MCA_rmaps_base_oversubscribe", "OMPI_MCA_mpi_yield_when_idle"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe")
    monkeypatch.setenv("OMPI_MCA_btl", "self,vader")
    return tmp_path


@pytest.fixture(autouse=True)
def time_limit():
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hangs"))
    signal.alarm(TIMEOUT)
    yield
    signal.alarm(0)


@pytest.fixture
def public():
    """A directory that any user can reach and write to."""
    directory = Path(tempfile.mkdtemp(prefix="calltap-test-"))
    directory.chmod(0o777)
    yield directory
    shutil.rmtree(directory)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return Builder((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "programs")


@pytest.fixture(scope="session")
def work(build):
    return build("work.c")


@pytest.fixture(scope="session")
def hazards(build):
    # The program's own checked longjmp and lazy binding are not what is being tested.
    return build("hazards.c", "-U_FORTIFY_SOURCE", "-Wl,-z,now")


@pytest.fixture(scope="session")
def has_opencl():
    probe = ("import ctypes, sys; n = ctypes.c_uint();"
             "sys.exit(ctypes.CDLL('libOpenCL.so.1').clGetPlatformIDs(0, None, ctypes.byref(n)))")
    if subprocess.run(["/usr/bin/python3", "-c", probe], capture_output=True).returncode:
        pytest.skip("no OpenCL platform: install pocl-opencl-icd")


@pytest.fixture(scope="session")
def opencl(build, has_opencl):
    return build("opencl.c", "-lOpenCL", optional="install ocl-icd-opencl-dev")


@pytest.fixture(scope="session", params=["openmpi", "mpich"])
def mpi(request, build):
    """The launcher and the test program, for each MPI."""
    program = build("mpi.c", compiler=f"mpicc.{request.param}",
                    optional=f"install lib{request.param}-dev")
    return need(f"mpirun.{request.param}"), program
