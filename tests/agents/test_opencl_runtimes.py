"""Other drivers than Debian's PoCL. `.ci/conda intel-opencl pocl` installs two of them."""

import pytest

from harness import assert_calls, assert_unharmed, collect, query, summary, table
from opencl_drivers import other_runtime, program


@pytest.fixture(params=["rusticl", "intel-opencl", "pocl"])
def runtime(request):
    return other_runtime(request.param)


def has_times(runtime):
    """Rusticl 22.3 has none to give."""
    return "RUSTICL_ENABLE" not in runtime or table("dispatches")[0]["duration_ns"] is not None


def test_calls_dispatches_and_counters(runtime, opencl):
    assert_calls(assert_unharmed(opencl, "plain", env=runtime))
    assert query('SELECT status, count(*), count("task-clock"), count(duration_ns) FROM dispatches'
                 ) == [("CL_COMPLETE", 27, 27, 27 * has_times(runtime))]
    assert (table("devices")[0]["kernel_ns"] is not None) == has_times(runtime)
    assert "nothing lost" in summary()


@pytest.mark.parametrize("scenario", ["looks", "calls_back"])
def test_the_program_cannot_tell(runtime, opencl, scenario):
    assert_calls(assert_unharmed(opencl, scenario, env=runtime))


@pytest.mark.parametrize("options", [(), ("--count", "none"), ("--serialize",)], ids=str)
@pytest.mark.parametrize("scenario", ["batches", "never_waits"])
def test_every_command_is_seen_to_end(runtime, build, has_opencl, options, scenario):
    collect(*options, program(build, "commands"), scenario, env=runtime)
    assert query("SELECT status, count(*) FROM dispatches GROUP BY 1") == [("CL_COMPLETE", 100)]


def test_a_late_callback_outlives_dlclose(runtime, build, hazards, has_opencl):
    library = build("opencl.c", "-shared", "-fPIC", "-lOpenCL")
    for _ in range(5):
        assert_calls(collect(hazards, "loads", library, env=runtime).stdout)
