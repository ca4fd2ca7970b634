"""Sites, stacks, locks, samples and listings have the source's names, whatever built them."""

import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, PROGRAMS, collect, line_of, need, query, read, run, summary, table
from sampling import may_sample

SAMPLED = "in user code"


def at(source, marker):
    return f"({source}:{line_of(source, marker)})"


CREDIT = "bank::(anonymous namespace)::credit"
DEPOSIT = f"bank::deposit(long) {at('accounts.cpp', 'deposit calls here')}"
AUDIT = f"bank::audit() {at('accounts.cpp', 'audit locks here')}"


def record(program):
    collect("-g", *(["--sample"] if may_sample(SAMPLED) else []), program)


def lock_sites(*words):
    return {row["site"]: row["count"] for row in table("calls", "--group-by", "site", *words)
            if row["function"] == "pthread_mutex_lock"}


def lock_names():
    return {row["lock"] for row in table("locks")}


def assert_hottest(function):
    if may_sample(SAMPLED):
        assert table("functions")[0]["function"] == function


def assert_accounts(*words):
    """GCC does not record the parameters of an inlined function with internal linkage."""
    sites = {site.replace("credit(long)", "credit"): count
             for site, count in lock_sites("--inline", *words).items()}
    assert sites == {f"{CREDIT} {at('accounts.cpp', 'credit locks here')} inlined in {DEPOSIT}": 30,
                     AUDIT: 5}
    assert lock_names() == {"bank::vault"}
    main = f"main {at('accounts.cpp', 'main deposits here')}"
    assert query("SELECT sum(count) FROM call_stacks WHERE function = 'pthread_mutex_lock'"
                 f" AND stack LIKE '%;{main};{CREDIT}%'") == [(30,)]
    assert not re.search("is gone|rebuilt|cannot|is missing", summary())
    if may_sample(SAMPLED):
        hottest = table("lines")[0]
        assert (hottest["function"], hottest["line"]) == (
            "bank::compound(long)", line_of("accounts.cpp", "the hot line"))
        assert re.search(r"%.*// the hot line", read("annotate", "run", "compound").stdout)


def compile_here(compiler, *flags):
    """In the test's own directory, where it may move the files about."""
    run(need(compiler), "-O2", "-g", "-fno-optimize-sibling-calls", *flags, "-c",
        PROGRAMS / "accounts.cpp")
    run(compiler, "-g", *flags, "accounts.o", "-o", "accounts")
    return Path("accounts").resolve()


def elfutils_version():
    return int(re.search(r"0\.(\d+)", run(need("pkg-config"), "--modversion", "libdw").stdout)[1])


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("flags", ["-gdwarf-4 -gz=zlib", "-gdwarf-5", "-gdwarf-4 -gsplit-dwarf",
                                   "-gdwarf-5 -gsplit-dwarf"])
def test_kinds_of_debug_information(compiler, flags):
    record(compile_here(compiler, *flags.split()))
    assert_accounts()


@pytest.mark.parametrize("compiler,flags", [("g++", "-O3 -flto -flto-partition=max"),
                                            ("clang++", "-flto=thin -fuse-ld=lld")])
def test_link_time_optimization(compiler, flags):
    if "lld" in flags:
        need("ld.lld")
    program = compile_here(compiler, *flags.split())
    assert compiler != "g++" or re.search(r"compound\w*\.constprop", run("nm", program).stdout)
    record(program)
    assert_accounts()


def test_llvms_standard_library():
    flags = ["-stdlib=libc++"]
    if run(need("clang++"), *flags, "-xc++", "-E", "-", input="#include <mutex>",
           status=None).returncode:
        unpacked = next(BUILD.glob("libc++/usr/lib/llvm-*"), None) or pytest.skip("no libc++")
        flags = ["-nostdinc++", "-nostdlib++", "-isystem", unpacked / "include/c++/v1",
                 unpacked / "lib/libc++.a"]
    run("clang++", "-O2", "-g", "-fno-optimize-sibling-calls", PROGRAMS / "accounts.cpp", *flags,
        "-o", "accounts")
    record("./accounts")
    assert_accounts()


def test_without_optimization_the_stack_leads_out_of_the_headers(build):
    record(build("accounts.cpp", "-O0", compiler="g++"))
    assert_accounts()


def test_a_package_of_split_dwarf_is_read_or_its_lack_is_told():
    program = compile_here("clang++", "-gsplit-dwarf")
    run(need("llvm-dwp"), "accounts.dwo", "-o", "accounts.dwp")
    Path("accounts.dwo").unlink()
    record(program)
    if elfutils_version() >= 191:
        assert_accounts()
    Path("accounts.dwp").unlink()
    sites = lock_sites("--retranslate")
    assert {site.split("+")[0]: count for site, count in sites.items()} == {
        "bank::deposit(long)": 30, "bank::audit()": 5}
    assert f"accounts.dwo of {program} cannot be read" in summary()
    if may_sample(SAMPLED):
        assert table("lines")[0]["line"] == line_of("accounts.cpp", "the hot line")


@pytest.mark.parametrize("method", ["zlib-gnu", "zstd"])
def test_other_compressions_are_read_or_told_of(build, method):
    if run("objcopy", f"--compress-debug-sections={method}", build("accounts.cpp", compiler="g++"),
           "accounts", status=None).returncode:
        pytest.skip(f"objcopy does not know {method}")
    record("./accounts")
    if method == "zstd" and "cannot unpack the debug information" in summary():
        assert {site.split("+")[0] for site in lock_sites()} == {"bank::deposit(long)",
                                                                 "bank::audit()"}
    else:
        assert_accounts()


def test_debug_files_that_dwz_has_merged(build, scratch):
    for name in "accounts", "twin":
        shutil.copy(build("accounts.cpp", compiler="g++"), name)
    run(need("dwz"), "-m", "shared.debug", "-M", "shared.debug", "accounts", "twin")
    run("objcopy", "--only-keep-debug", "accounts", "accounts.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=accounts.debug", "accounts")
    record("./accounts")
    assert_accounts()
    Path("symbols/.dwz").mkdir(parents=True)
    Path("shared.debug").rename("symbols/.dwz/shared.debug")
    assert "partly in shared.debug, which is missing" in read("report", "run",
                                                              "--retranslate").stdout
    Path("accounts.debug").rename("symbols/accounts.debug")
    read("translate", "run", "--retranslate", "--symbol-path", "symbols")
    assert_accounts()


def test_a_debug_link_with_no_build_id_goes_by_its_checksum(build):
    shutil.copy(build("inlined.c", "-Wl,--build-id=none"), "inlined")
    run("objcopy", "--only-keep-debug", "inlined", "inlined.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=inlined.debug", "inlined")
    collect("./inlined")
    sites = "SELECT site FROM events WHERE function = 'pthread_rwlock_rdlock'"
    assert query(sites) == [(f"inner {at('inlined.c', 'inner locks here')}",)]
    with open("inlined.debug", "ab") as debug:
        debug.write(b"another build")
    read("translate", "run", "--retranslate")
    assert query(sites)[0][0].startswith("0x")


@pytest.mark.parametrize("flags", ["-O0", "-O2 -fno-inline", "-O2 -flto"])
def test_fortran_modules(build, flags):
    record(build("contained.f90", *flags.split(), compiler="gfortran"))
    assert lock_sites().keys() >= {f"ledger::post {at('contained.f90', 'post locks here')}",
                                   f"ledger::post::check {at('contained.f90', 'check locks here')}"}
    assert "ledger::book_lock" in lock_names()
    if may_sample(SAMPLED):
        assert table("functions", "--inline")[0]["function"] == "ledger::post::check"


@pytest.mark.parametrize("mangling,prefix", [("legacy", "_ZN"), ("v0", "_R")])
def test_rust_is_named_as_nm_names_it(mangling, prefix):
    """Only the mangling that is not the default can be asked for, and which that is has changed."""
    run(need("rustc"), "-O", "-g", *(["-Csymbol-mangling-version=v0"] if mangling == "v0" else []),
        PROGRAMS / "ledger.rs")
    names = {flag: [line.split(None, 2)[2] for line in run("nm", *flag, "--defined-only", "-n",
                                                           "ledger").stdout.splitlines()
                    if re.search("post|BOOK_LOCK", line) and "ledger" in line]
             for flag in ((), ("-C",))}
    if not names[()][0].startswith(prefix):
        pytest.skip(f"this rustc does not use the {mangling} mangling")
    post, lock = names["-C",]
    assert post.endswith("as ledger::Post>::post")
    record("./ledger")
    site = f"{post} {at('ledger.rs', 'post locks here')}"
    assert lock_sites()[site] == 1 and lock == "ledger::BOOK_LOCK" and lock in lock_names()
    assert [stack for stack, in query("SELECT stack FROM call_stacks")
            if stack.split(";")[-1] == site.replace(";", ":")]
    assert_hottest(post)


@pytest.mark.parametrize("function,lock,function_name,lock_name", [
    ("step.constprop.0.isra.0.cold", "guard.lto_priv.3", "step", "guard"),
    ("_ZL4stepi.llvm.8812", "_ZL5guard.__uniq.77.llvm.5", "step(int)", "guard"),
    ("main._omp_fn.1.lto_priv.0", "guard.2", "main._omp_fn.1", "guard"),
    ("__grid.halo_MOD_swap.part.0", "__grid_MOD_guard", "grid.halo::swap", "grid::guard"),
    ("_QMgridFswapPpack", "_QMgridEguard", "grid::swap::pack", "grid::guard"),
    ("_D4grid4swapFiZv", "_D4grid5guardi", "grid.swap(int)", "grid.guard"),
    ("_Zero.particle", "_Quit", "_Zero.particle", "_Quit")])
def test_symbols_alone(build, function, lock, function_name, lock_name):
    record(build("spelt.c", "-g0", f'-DFUNCTION="{function}"', f'-DLOCK="{lock}"'))
    assert lock_names() == {lock_name}
    assert_hottest(function_name)


def test_a_symbol_that_is_too_long_to_demangle_is_told_of(build):
    symbol = f"_Z1100{'x' * 1100}v"
    collect(build("spelt.c", "-g0", f'-DFUNCTION="{symbol}"'))
    assert [site.split("+")[0] for site in lock_sites()] == [symbol]
    assert "longer than 1024 bytes stay mangled" in summary()
