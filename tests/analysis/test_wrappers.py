"""The user's own line behind C++'s and Rust's libraries, bindings and thin wrappers, without -g."""

import pytest

from corpus import CORPUS
from harness import collect, line_of, need, summary, table

WAITS, WRAPPER, RUST = "library_waits.cpp", "shared_wrapper.F90", CORPUS / "rust_cases.rs"


def line(source, marker):
    return f"{str(source).split('/')[-1]}:{line_of(source, marker)})"


def sites_of(kind, column):
    return [row["site"] for row in table("locks") if row["kind"] == kind and row[column]]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_cxx_locks_futures_and_atomic_waits(build, level):
    collect(build(WAITS, level, "-std=c++20", compiler="g++"))
    waited = next(row for row in table("locks") if row["contended"])
    assert waited["site"].endswith(line(WAITS, "// looks up"))
    assert waited["holder_site"].endswith(line(WAITS, "// refreshes"))
    assert (waited["acquisitions"], waited["contended"]) == (1, 1)
    assert sorted(site.split("(")[-1] for site in sites_of("futex", "condition_ns")) == [
        line(WAITS, "// awaits the future"), line(WAITS, "// awaits the atomic")]
    assert "__gthread" not in str(table("calls", "--group-by", "site"))
    assert table("call_stacks") == []


def test_rusts_mutex_and_condvar(build):
    program = build.prepare(RUST)
    collect(*program, "rust_mutex", 1)
    waited = next(row for row in table("locks") if row["kind"] == "futex" and row["contended"])
    assert waited["site"].endswith(line(RUST, "// takes the mutex"))
    assert "refresh (rust_cases.rs:" in waited["holder_site"]
    collect(*program, "rust_condition", 1)
    assert [site for site in sites_of("futex", "condition_ns")
            if site.endswith(line(RUST, "// waits for the condition"))]


def test_the_launches_and_waits_of_opencl_hpp(build, has_opencl):
    source = "opencl_bindings.cpp"
    collect(build(source, "-O0", "-lOpenCL", compiler="g++",
                  optional="install opencl-clhpp-headers"))
    sites = {row["function"]: row["site"] for row in table("calls", "--group-by", "site")}
    assert table("dispatches")[0]["site"] == "main (" + line(source, "// launches")
    assert sites["clFinish"] == "main (" + line(source, "// finishes")


@pytest.mark.parametrize("options", [(), ("-g",)])
def test_a_wait_in_a_shared_wrapper_names_its_caller(build, options):
    program = build(WRAPPER, "-fno-inline", compiler="mpifort.openmpi",
                    optional="install libopenmpi-dev and gfortran")
    collect(*options, need("mpirun.openmpi"), "-n", 2, program)
    wrapper, caller = line(WRAPPER, "! reduces"), line(WRAPPER, "! waits here")

    def longest(*words):
        return max((row for row in table("waits", *words) if row["function"] == "MPI_Allreduce"),
                   key=lambda row: row["wait_ns"])

    inner, outer = longest()["site"].split(" from ")
    assert inner.endswith(wrapper) and outer.endswith(caller)
    assert longest("--group-by", "stack")["stack"].endswith(f"{outer};{inner}")
    assert longest("--library", "mp_sum")["site"] == outer
    assert caller in summary()
