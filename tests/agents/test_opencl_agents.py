"""CL_AGENT's libraries, in each way that they load, and the files in CodeXL's layouts."""

import os
import signal
from pathlib import Path

import pytest

from harness import (BUILD, LIBRARIES, ROOT, assert_one_line, calltap, collect, need_sample,
                     parse_csv, read, run, table, until)
from opencl_drivers import disguise, drivers, loader_without_layers, pocl, program

PROFILE, OCCUPANCY = LIBRARIES / "libCLProfileAgent.so", LIBRARIES / "libCLOccupancyAgent.so"
BOTH = f"{PROFILE},{OCCUPANCY}"
COLUMNS = ("Method,ExecutionOrder,ThreadID,CallIndex,GlobalWorkSize,WorkGroupSize,Time,"
           "LocalMemSize,VGPRs,SGPRs,ScratchRegs").split(",")


@pytest.fixture(autouse=True)
def home(scratch, monkeypatch, has_opencl):
    monkeypatch.setenv("XDG_CACHE_HOME", os.environ.get("XDG_CACHE_HOME", f"{Path.home()}/.cache"))
    for variable, name in ("HOME", "home"), ("TMPDIR", "tmp"):
        (scratch / name).mkdir()
        monkeypatch.setenv(variable, str(scratch / name))


def written():
    return sorted(path.name for path in Path("home").iterdir())


def rows_of(name):
    lines = Path("home", name).read_text().splitlines(keepends=True)
    return parse_csv("".join(line for line in lines if not line.startswith("#")))


def bootstrapped(icd=BUILD / "etc/OpenCL/vendors/calltap.icd"):
    return drivers(pocl(), icd.read_text().strip())


def assert_tidied():
    until(lambda: not list(Path("tmp").glob("calltap-*")))


WAYS = {
    "LD_PRELOAD": lambda build: {"LD_PRELOAD": f"{PROFILE} {OCCUPANCY}"},
    "LD_PRELOAD, no layers": lambda build: {"LD_PRELOAD": f"{PROFILE} {OCCUPANCY}",
                                            **loader_without_layers()},
    "OPENCL_LAYERS": lambda build: {"OPENCL_LAYERS": f"{PROFILE}:{OCCUPANCY}"},
    "the .icd": lambda build: {"CL_AGENT": BOTH, **bootstrapped()},
    "bare names": lambda build: {"CL_AGENT": f"{PROFILE.name},{OCCUPANCY.name}", **bootstrapped()},
    "AMD": lambda build: {"CL_AGENT": BOTH, **disguise(build, entry="clAgent_OnLoad")},
    "ROCm": lambda build: {"CL_AGENT": BOTH, **disguise(build, entry="vdiAgent_OnLoad")},
    "all at once": lambda build: {
        "CL_AGENT": BOTH, "LD_PRELOAD": PROFILE, "OPENCL_LAYERS": OCCUPANCY,
        **disguise(build, LIBRARIES / "libcalltap-bootstrap.so", entry="clAgent_OnLoad")},
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_of_loading_leaves_both_files(opencl, build, way):
    result = run(opencl, "plain", env=WAYS[way](build))
    assert (result.stdout, result.stderr) == (run(opencl, "plain").stdout, "")
    assert written() == ["opencl.csv", "opencl.occupancy"]
    rows = rows_of("opencl.csv")
    assert [row["ExecutionOrder"] for row in rows] == [str(number) for number in range(1, 28)]
    assert all(float(row["Time"]) > 0 for row in rows)
    assert len(rows_of("opencl.occupancy")) == 27
    assert_tidied()


@pytest.mark.parametrize("way", ["the .icd", "LD_PRELOAD, no layers"])
def test_java(build, way):
    script = need_sample("java/run.sh")
    assert "settled at 0.60" in run(script, env=WAYS[way](build)).stdout
    assert [name for name in written() if name != ".cache"] == ["java.csv", "java.occupancy"]
    rows = rows_of("java.csv")
    assert [row["Method"] for row in rows] == ["seed"] + ["iterate"] * 40
    assert all(float(row["Time"]) > 0 and int(row["task-clock"]) > 0 for row in rows)


@pytest.mark.parametrize("agent, name", [(PROFILE, "opencl.csv"), (OCCUPANCY, "opencl.occupancy")])
def test_each_alone_leaves_its_own(opencl, agent, name):
    run(opencl, "plain", env={"CL_AGENT": agent, **bootstrapped()})
    assert written() == [name]


@pytest.mark.parametrize("value", ["", "libm.so.6,,"])
def test_the_icd_does_nothing_unasked(opencl, value):
    result = run(opencl, "plain", env={"CL_AGENT": value, **bootstrapped()})
    assert result.stderr == "" and written() == [] and not list(Path("tmp").iterdir())


def test_the_layouts_and_the_launcher(opencl):
    collect(opencl, "plain", env={"CL_AGENT": BOTH})
    assert written() == ["opencl.csv", "opencl.occupancy"]
    text = Path("home/opencl.csv").read_text()
    assert text.startswith("#ProfileFileVersion=") and "\n#ApplicationArgs=plain\n" in text
    rows, dispatches = rows_of("opencl.csv"), table("dispatches")
    assert list(rows[0])[:12] == COLUMNS + ["task-clock"]
    assert [(float(row["Time"]), int(row["task-clock"])) for row in rows] == [
        (pytest.approx(row["duration_ns"] / 1e6, abs=1e-5), row["task-clock"])
        for row in dispatches]
    assert [rows[0][name] for name in ("GlobalWorkSize", "WorkGroupSize", "VGPRs")] == [
        "{      8       1       1}", "{    4     1     1}", "NA"]
    assert rows[25]["WorkGroupSize"] == "NULL"
    first = rows_of("opencl.occupancy")[0]
    assert len(first) == 26 and (first["Kernel Name"], first["Work-group size"]) == ("add", "4")
    assert float(first["Kernel occupancy"]) == table("occupancy")[0]["occupancy_percent"]

    read("codexl", "run")
    assert Path("opencl.csv").read_text() == text


def test_no_process_overwrites_anothers(build):
    Path("home/opencl_commands.csv").write_text("an earlier one")
    run(program(build, "commands"), "forks", env={"LD_PRELOAD": PROFILE, "POCL_DEVICES": "basic"})
    assert Path("home/opencl_commands.csv").read_text() == "an earlier one"
    assert [[row["GlobalWorkSize"].split()[1] for row in rows_of(f"opencl_commands-{number}.csv")]
            for number in (2, 3)] == [["2"], ["1", "1"]]
    assert_tidied()


def test_a_killed_program_leaves_its_file(opencl):
    run(opencl, "abandons", env={"OPENCL_LAYERS": PROFILE}, status=-signal.SIGKILL)
    assert_tidied()
    assert [row["Time"] == "NA" for row in rows_of("opencl.csv")] == [False, False, True]


def test_a_program_without_opencl_is_left_alone():
    assert run("sh", "-c", "env true; echo $?", env={"LD_PRELOAD": PROFILE}).stdout == "0\n"
    assert written() == [] and not list(Path("tmp").iterdir())


def test_what_cannot_be_written_stays_in_a_run(opencl):
    result = run(opencl, "plain", env={"LD_PRELOAD": PROFILE, "HOME": "/no/such/home"})
    kept = result.stderr.split("calltap codexl ")[1].split(" -o DIR")[0]
    assert "cannot create files in /no/such/home" in result.stderr
    calltap("codexl", kept, "-o", "home")
    assert len(rows_of("opencl.csv")) == 27


def test_a_run_without_launches_is_refused():
    collect("true")
    assert_one_line(read("codexl", "run", status=1), "has no kernel launches")


@pytest.mark.xdist_group("install")
def test_once_installed_the_variable_is_enough(opencl, scratch):
    run("make", "-s", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", "install",
        f"PREFIX={scratch}/prefix")
    icd = scratch / "prefix/etc/OpenCL/vendors/calltap.icd"
    assert icd.read_text().startswith(f"{scratch}/prefix/lib/calltap/")
    run(opencl, "plain", env={"CL_AGENT": PROFILE.name, **bootstrapped(icd)})
    assert len(rows_of("opencl.csv")) == 27
