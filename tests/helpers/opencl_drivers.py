"""OpenCL loaders, drivers and programs for the tests to choose from."""

import ctypes.util
import os
from pathlib import Path

import pytest

from conda import conda_prefix
from harness import run

NVIDIA, AMD = 0x10DE, 0x1002
OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")


def program(build, name):
    return build(f"opencl_{name}.c", "-lOpenCL", optional="install ocl-icd-opencl-dev")


def pocl():
    icd = Path("/etc/OpenCL/vendors/pocl.icd")
    return icd.read_text().strip() if icd.exists() else pytest.skip("install pocl-opencl-icd")


def oclgrind():
    """A simulator, which says that it is a GPU."""
    return OCLGRIND if OCLGRIND.exists() else pytest.skip("install oclgrind")


def drivers(*libraries):
    """The variables with which the loader finds these and no others, in this order."""
    directory = Path("vendors").absolute()
    directory.mkdir(exist_ok=True)
    for number, library in enumerate(libraries):
        (directory / f"{number}.icd").write_text(f"{library}\n")
    return {"OCL_ICD_VENDORS": directory}


def other_runtime(name):
    """The variables that leave the loader only that one."""
    if name != "rusticl":
        icd, = conda_prefix(name).glob("etc/OpenCL/vendors/*.icd")
        return drivers(icd.read_text().strip())
    library = os.environ.get("TEST_RUSTICL") or ctypes.util.find_library("RusticlOpenCL")
    if not library:
        pytest.skip("install mesa-opencl-icd, or name its libRusticlOpenCL.so.1 in TEST_RUSTICL")
    return {**drivers(library), "RUSTICL_ENABLE": "llvmpipe", "LP_CL": 1}


def disguise(build, *others, **settings):
    """The variables that make PoCL answer as programs/opencl_disguise.c describes."""
    return {**drivers(build("opencl_disguise.c", "-shared", "-fPIC"), *others), "GPU_POCL": pocl(),
            **{f"GPU_{name.upper()}": value for name, value in settings.items()}}


def loader_without_layers():
    """The variables that bring in a loader which, like CUDA's, has never heard of layers."""
    loader = Path(run("gcc", "-print-file-name=libOpenCL.so.1").stdout.strip()).read_bytes()
    assert b"OPENCL_LAYERS\0" in loader
    Path("loader").mkdir()
    Path("loader/libOpenCL.so.1").write_bytes(loader.replace(b"OPENCL_LAYERS", b"IGNORE_LAYERS"))
    return {"LD_LIBRARY_PATH": Path("loader").absolute()}
