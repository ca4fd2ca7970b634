"""Files and variables as people type them: with slips, and with other systems' line ends."""

from pathlib import Path

import pytest

from harness import BUILD, assert_one_line, calltap, collect, counts, run

ICD = BUILD / "etc/OpenCL/vendors/calltap.icd"


def listed(settings):
    Path("site.sh").write_text(settings)
    return calltap("collect", "--listenv", env={"PERF_TOOLS_USR_ENV": "site.sh"})


@pytest.mark.parametrize("name, remedy", [
    ("CALLTAP_TRESHOLD", "did you mean CALLTAP_THRESHOLD?"),
    ("CALLTAP_MAXSIZE", "did you mean CALLTAP_MAX_SIZE?"),
    ("CALLTAP_trace", "did you mean CALLTAP_TRACE?"),
    ("calltap_trace", "did you mean CALLTAP_TRACE?"),
    ("CALTAP_TRACE", "did you mean CALLTAP_TRACE?"),
    ("CALLTAP_LOG_DIR", "did you mean CALLTAP_LOGDIR?"),
    ("CALLTAP_WHATEVER_ELSE", "--listenv")])
def test_a_misspelt_setting_is_named(name, remedy):
    errors = listed(f"{name}=1\n").stderr
    assert errors.count("\n") == 1 and f"site.sh sets {name}," in errors and remedy in errors


def test_every_real_setting_and_other_programs_variables_pass_in_silence():
    names = [line.split()[0] for line in listed("").stdout.splitlines()[1:]]
    names = [name for name in names if name.startswith("CALLTAP_")]
    assert len(names) > 25
    names += ["CALL_TRACE", "MY_OUTPUT"]
    assert listed("".join(f"{name}=\n" for name in names)).stderr == ""


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"], ids=repr)
def test_a_file_of_prototypes_may_have_any_line_end(end):
    lines = ["// What to trace", "#include <unistd.h>", "int isatty(int fd);", ""]
    Path("calls.h").write_text(end.join(lines), newline="")
    collect("--call", "@calls.h", "sh", "-c", "test -t 0; true")
    assert counts()["isatty"] >= 1
    Path("calls.h").write_text(end.join([*lines, "int (;"]), newline="")
    assert_one_line(collect("--call", "@calls.h", "true", status=125), "calls.h:5")


MISSPELT = [("libCLProfilAgent.so", "did you mean libCLProfileAgent.so?"),
            ("/no/such/libCLOccupancyAgent.so", "did you mean libCLOccupancyAgent.so?"),
            ("libCLProfileAgent.so:libCLOccupancyAgent.so", "write it as")]


@pytest.mark.parametrize("value, remedy", MISSPELT)
def test_a_misspelt_cl_agent_is_named_by_the_icd(opencl, scratch, value, remedy):
    (scratch / "vendors").mkdir()
    for icd in [*Path("/etc/OpenCL/vendors").glob("*.icd"), ICD]:
        (scratch / "vendors" / icd.name).write_text(icd.read_text())
    result = run(opencl, "plain", env={"CL_AGENT": value, "OCL_ICD_VENDORS": f"{scratch}/vendors/"})
    assert result.stderr.count("\n") == 1 and value in result.stderr and remedy in result.stderr


def test_the_launcher_names_it_too_and_leaves_other_tools_agents_alone():
    value, remedy = MISSPELT[0]
    assert_one_line(collect("true", env={"CL_AGENT": value}), value, remedy)
    assert collect("true", env={"CL_AGENT": "libCLProfileAgent.so,libanl.so.1"}).stderr == ""
