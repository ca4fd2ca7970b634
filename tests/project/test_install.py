"""Installed, packed and moved, calltap still does its main job."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import (BUILD, CALLTAP, ROOT, assert_calls, calltap, counts, need, need_namespaces,
                     needs_root, run)
from old_libc import Glibc
from opencl_drivers import NVIDIA, disguise, drivers, pocl

pytestmark = pytest.mark.xdist_group("install")


def make(*words, **options):
    return run("make", "-s", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *words, **options)


def assert_profiles(program, work):
    result = run(program, "profile", "--force", "-o", "run", work, "locks", 10, 1)
    assert_calls(result.stdout)
    assert "nothing lost" in result.stderr and Path("run/csv/calls.csv").exists()


def test_install_move_and_uninstall(scratch, work):
    (scratch / "root/opt/bin").mkdir(parents=True)
    (scratch / "root/opt/bin/other").write_text("stays")
    make("install", f"DESTDIR={scratch}/root", "PREFIX=/opt")
    shutil.copytree("root/opt", "moved here")
    make("uninstall", f"DESTDIR={scratch}/root", "PREFIX=/opt")
    assert [path.name for path in Path("root").rglob("*") if not path.is_dir()] == ["other"]
    assert not list(Path("root").rglob("*calltap*"))
    assert "not installed" in make("uninstall", f"PREFIX={scratch}/root", status=2).stderr
    assert_profiles("moved here/bin/calltap", work)
    Path("moved here").rename("again")
    flags = run(need("pkg-config"), "--cflags", "calltap",
                env={"PKG_CONFIG_PATH": scratch / "again/share/pkgconfig"}).stdout
    assert Path(flags.strip()[2:]).resolve() == scratch / "again/include"


def test_the_debian_package_names_what_it_needs(work):
    need("dpkg-shlibdeps")
    package = ROOT / make("deb").stdout.split("Wrote ")[1].strip()
    depends = run("dpkg-deb", "-f", package, "Depends").stdout
    for name in "libc6", "libsqlite3", "libdw1", "libpfm4", "libffi8", "libunwind8":
        assert name in depends
    assert not re.search("opencl|mpi|calltap", depends)
    run("dpkg-deb", "-x", package, "root")
    assert Path("root/usr/share/man/man1/calltap-profile.1.gz").exists()
    assert_profiles("root/usr/bin/calltap", work)


@pytest.fixture(scope="module")
def tarball():
    return ROOT / make("dist").stdout.split("Wrote ")[1].strip()


def test_the_tarball_needs_only_glibc(tarball, work):
    run("tar", "-xf", tarball)
    program, = Path().glob("calltap-*/bin/calltap")
    outside = [line.split()[0]
               for line in run("ldd", program.parent / "../libexec/calltap").stdout.splitlines()
               if "=>" in line and "/bundled/" not in line]
    assert "libc.so.6" in outside and set(outside) <= {"libc.so.6", "libm.so.6"}
    loading = run(program, "info", "--events", env={"LD_DEBUG": "libs"}).stderr
    assert re.search(r"calling init: .*/bundled/libpfm", loading) and "/glibc/" not in loading
    assert_profiles(program, work)


@needs_root
def test_the_tarball_runs_whole_where_there_is_only_glibc_2_28(tarball, build):
    need_namespaces("--mount")
    glibc = Glibc("2.28")
    run("tar", "-xf", tarball, "--one-top-level=opt", "--strip-components=1")
    shutil.copy(build("work.c", *glibc.flags, "-Wl,--dynamic-linker=/lib64/ld-linux-x86-64.so.2"),
                "work")
    mounts = "".join(f"mkdir -p {name} && mount --rbind {source} {name} && " for name, source in [
        ("lib64", glibc.root / "lib64"), ("proc", "/proc"), ("dev", "/dev")])
    Path("tmp").mkdir()

    def there(*words):
        return run("unshare", "--mount", "sh", "-c", f'{mounts} exec chroot . "$@"', "sh",
                   "/opt/bin/calltap", *words, env={"TMPDIR": "/tmp"})

    result = there("profile", "-o", "run", "-g", "--count", "PERF_COUNT_SW_PAGE_FAULTS_MIN",
                   "--call", "long strtol(const char *digits, char **end, int base)",
                   "/work", "locks", 10, 1)
    assert_calls(result.stdout)
    assert "nothing lost" in result.stderr and counts()["strtol"] == 2
    there("report", "run", "-t", "events", "-o", "events.xlsx")
    assert there("report", "run", "-t", "calls").stdout == calltap("report", "run", "-t",
                                                                   "calls").stdout
    assert "/opt/bin/calltap" in there("remote", "serve").stdout


@pytest.fixture(scope="module")
def gpu_check(has_opencl, tarball, tmp_path_factory):
    """Runs the archive's script where there is no compiler and no Python."""
    archive = ROOT / make("--old-file=dist", "gpu-check").stdout.split("Wrote ")[-1].split(";")[0]
    assert archive.stat().st_size < 50 << 20
    place = tmp_path_factory.mktemp("gpu check")
    run("tar", "-C", place, "-xf", archive, "--strip-components=1")
    (place / "tools").mkdir()
    # PoCL links its kernels with ld.
    for tool in "cat cut date dirname env ld ln mktemp realpath rm tail timeout tr uname".split():
        (place / "tools" / tool).symlink_to(need(tool))
    return lambda *words, env, **options: run(place / "gpu-check", "-o", "report", *words,
                                              env={"PATH": place / "tools", **env}, **options)


def verdicts():
    return {check: verdict for verdict, check in re.findall(
        r"(?m)^  (ok|FAILED|NOT RUN|skipped) +(\w+)", Path("report").read_text())}


def test_the_gpu_check_passes_on_pocl(gpu_check):
    """On a busy machine the program may come late to its waits, and then the path is its own."""
    result = gpu_check(env=drivers(pocl()), status=None)
    found = verdicts()
    assert result.returncode == (found.pop("path") != "ok")
    assert found.pop("counters") == "skipped"
    assert found == dict.fromkeys(
        "results times clocks transfers occupancy agent kill cost".split(), "ok"), result.stdout
    assert 20 < int(re.search(r"it has (\d+)% of the time", result.stdout)[1]) <= 105


def test_the_gpu_check_tells_what_is_wrong(gpu_check, build):
    """This GPU's compiler tells a kernel's registers at first, and then no more."""
    gpu = disguise(build, name="A GPU", vendor=NVIDIA, capability=80, log=Path("log").absolute())
    Path("log").write_text("ptxas info    : Compiling entry function 'mirror' for 'sm_80'\n"
                           "ptxas info    : Used 24 registers\n")
    assert "24 registers" in gpu_check("occupancy", env=gpu).stdout
    Path("report").unlink()
    Path("log").write_text("nothing\n")
    gpu_check("occupancy", "kill", status=1, env=gpu)
    assert verdicts() == {"occupancy": "FAILED", "kill": "ok"}
    assert "limiter" in Path("report").read_text()
    assert "report exists" in gpu_check(status=2, env={}).stderr
    Path("report").unlink()
    assert "no check 'kil'" in gpu_check("kil", status=2, env={}).stderr
    assert "no such OpenCL device" in gpu_check("-d", 99, status=2, env={}).stdout


def test_manual_pages_have_every_option_and_no_warning():
    need("man")
    for command in calltap("--complete").stdout.split():
        page = run("man", "--warnings=w", "-l", BUILD / f"share/man/man1/calltap-{command}.1",
                   env={"MANWIDTH": 200, "LC_ALL": "C"})
        assert page.stderr == ""
        for option in calltap("--complete", command, "--").stdout.split():
            assert option in page.stdout
    assert "calltap-profile(1)" in run("man", "-l", BUILD / "share/man/man1/calltap.1").stdout


# What is typed, and what the line is after Tab.
COMPLETIONS = [
    ("calltap prof", "calltap profile"),
    ("calltap report --group", "calltap report --group-by"),
    ("calltap report -t calls,disp", "calltap report -t calls,dispatches"),
    ("calltap report --format=xl", "calltap report --format=xlsx"),
    ("calltap report a-r", "calltap report a-run/"),
    ("calltap report --output=a-f", "calltap report --output=a-file"),
    ("calltap profile --trace=mpi -o x sha224s", "calltap profile --trace=mpi -o x sha224sum"),
]


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion_in_a_real_shell(shell, scratch):
    pexpect = pytest.importorskip("pexpect")
    if shell == "bash" and not Path("/usr/share/bash-completion/bash_completion").exists():
        pytest.skip("bash-completion is not installed")
    (scratch / "a-run").mkdir()
    (scratch / "a-file").touch()
    flags, setup = {
        "bash": ("--norc", ". /usr/share/bash-completion/bash_completion"),
        "zsh": ("-f", f"fpath+={BUILD}/share/zsh/site-functions; autoload compinit; compinit -uD"),
    }[shell]
    terminal = pexpect.spawn(need(shell), [flags], encoding="utf-8", timeout=60, env={
        "PATH": f"{CALLTAP.parent}:/usr/bin:/bin", "XDG_DATA_DIRS": f"{BUILD}/share",
        "TERM": "dumb", "HOME": str(scratch)})
    terminal.sendline(setup + "; bindkey -e")
    for typed, completed in COMPLETIONS:
        terminal.sendline(typed + "\t\x01printf '%s ' \x05; printf '%s\\n' Done | tr D d")
        terminal.expect(r"\n([^\n]*) done")
        assert terminal.match[1].rstrip("/").endswith(completed.rstrip("/"))
    terminal.close(force=True)
