"""--call: any function of a shared library, from its prototype."""

import platform
import re
from pathlib import Path

import pytest

from harness import (CALLTAP, CC, PROGRAMS, PYTHON, assert_calls, assert_one_line, assert_unharmed,
                     calltap, collect, counts, line_of, need, query, read, run, running, summary,
                     table, until)

pytestmark = pytest.mark.xdist_group("call")

CXX = CC.replace("gcc", "g++")
ON_ARM = "aarch64" in CC + platform.machine()
native = pytest.mark.skipif(CC != "gcc", reason="its programs are not of the cross-build's kind")
SHARED = ("-shared", "-fPIC")
TWICE = ("--call", "int twice(int number)", "--call", "int twice_again(int number)")
DEFLATE = "int deflate(void *strm, int flush)"


@pytest.fixture(scope="session")
def library(build):
    return build("asked_library.c", *SHARED, "-Wl,-z,lazy")


@pytest.fixture(scope="session")
def asked(build, library):
    return build("asked.cpp", library, compiler=CXX)


def calls_of(*functions):
    names = ", ".join(f"'{name}'" for name in functions)
    return query(f"SELECT arguments, result FROM events WHERE function IN ({names})")


def codes(*prototypes):
    words = [word for prototype in prototypes for word in ("--call", prototype)]
    output = calltap("env", "-o", "run", "--trace", "none", *words).stdout
    return [code.split("/")[2] for code in re.search("CALL_CODES='(.*)'", output)[1].split(";")]


def test_every_type_is_passed_on_and_recorded(asked):
    result = collect("--call", f"@{PROGRAMS / 'asked.h'}", asked, "shapes")
    assert result.stdout == run(asked, "shapes").stdout
    assert "only the first 16 arguments of spilled" in result.stderr
    assert calls_of("narrow", "whole", "mixed", "extended", "spilled") == [
        ("tiny=-3 byte=200 half=-300 wide=60000 flag=1", "5434"),
        ("negative=-5000000000 huge=18000000000000000000 large=4000000000",
         "17999999991000000000"),
        ("single=0.1 count=-4 real=1e-300", "-0.4"),
        ("before=1 wide=0.1 after=0.25", "1.35"),
        ('a=1 b=2 c=3 d=4 e=5 f=6 g=7 h=8.5 i="nine" j=10 k=11 l=12 m=13 n=14 o=15 p=16',
         "2208648.5")]


def test_a_wrong_prototype_spoils_only_the_record(asked):
    assert_unharmed(asked, "shapes", options=[
        "--call", "void whole(void); int mixed(char *text); char narrow(double x)"])
    assert counts() == {"whole": 1, "mixed": 1, "narrow": 1}


def test_strings_are_capped_and_bad_pointers_are_not_followed(asked):
    assert "errno 9" in assert_unharmed(asked, "strings", options=["--call", "char *echo(char *s)"])
    texts = [r'"say \"hi\""', '""', "NULL", "0x1", "0xffffffffffffffff", "0x7000000000",
             f'"{"f" * 128}"', f'"{"x" * 128}..."', '"xxx..."']
    assert calls_of("echo") == [(f"s={text}", text) for text in texts]


@pytest.mark.parametrize("flags", [
    ("-Wl,-z,lazy",), ("-Wl,-z,now,-z,relro",), ("-fno-plt",), ("-no-pie", "-fno-pie"),
    ("-mbranch-protection=standard",) if ON_ARM else
    ("-fcf-protection", "-Wl,-z,ibtplt,-z,noseparate-code")], ids=" ".join)
def test_every_way_of_binding(build, library, flags):
    program = build("asked.cpp", library, *flags, compiler=CXX)
    output = assert_unharmed(program, "binding", options=TWICE)
    assert "equal: 1" in output
    assert_calls(output)
    site, = query("SELECT site FROM events WHERE arguments = 'number=1'")[0]
    assert f"asked.cpp:{line_of('asked.cpp', 'FIRST TWICE')})" in site


def test_libraries_loaded_later_keep_their_own_functions(build, library):
    rival = build("asked_library.c", *SHARED, "-DFACTOR=3", "-Wl,-z,now,-z,relro")
    output = assert_unharmed(build("plugins.c"), library, rival, options=TWICE)
    assert output.startswith("4 200 no error\n9 300 no error\n" * 2)
    assert_calls(output)


def test_a_library_without_start_files_is_seen_at_dlsym(build):
    bare = build("asked_library.c", *SHARED, "-nostartfiles")
    assert_unharmed(build("plugins.c"), bare, options=TWICE)
    assert counts() == {"twice_again": 2, "twice": 4}


def test_exceptions_pass_through(asked):
    assert_calls(assert_unharmed(asked, "exceptions", options=[
        *TWICE, "--call", "int apply(int (*function)(int), int number)"]))
    assert query("SELECT count(result) FROM events WHERE function = 'apply'") == [(20,)]


def test_threads_and_children_lose_no_call(asked):
    assert_calls(assert_unharmed(asked, "crowd", options=TWICE))
    assert re.search(r"FUNCTIONS OF --call.*\n  twice_again +20,000 ", summary())


def test_a_call_that_hangs_is_pending(asked):
    with running(CALLTAP, "collect", "-o", "run", "--call", "int apply(void *f, int number)", asked,
                 "hang"):
        until(lambda: list(Path().glob("run/*.live")))
        row, = until(lambda: table("pending"))
    assert row["function"] == "apply" and row["arguments"].endswith(" number=5")


def test_functions_that_the_runtime_uses_too(asked):
    assert_unharmed(asked, "crowd", options=["--call", """
        void *malloc(size_t size); void free(void *ptr); void *calloc(size_t n, size_t size);
        void *memcpy(void *to, const void *from, size_t n); size_t strlen(const char *s);
        int *__errno_location(void); pid_t fork(void); void _exit(int status);
        int __libc_start_main(void *main, int argc, char **argv, void *, void *, void *,
                              void *)"""])
    assert counts()["malloc"] >= 4 and counts()["fork"] == counts()["_exit"] == 1


def test_a_variable_is_left_alone_and_reported(asked):
    prototypes = "int variable(void); int twice(int); int twise(int)"
    result = collect("--call", prototypes, asked, "binding")
    assert result.stdout == run(asked, "binding").stdout
    assert re.findall(r"(\w+) was not counted: never found", result.stderr) == ["variable", "twise"]
    assert re.search("Not measured: (twise, variable|variable, twise) .never found", summary())


def test_a_function_that_only_a_child_has_is_found(asked):
    assert collect(*TWICE, "--trace", "none", "env", "-i", asked, "binding").stderr == ""
    assert counts() == {"twice": 7, "twice_again": 1}


def test_what_an_agent_records_is_recorded_once(work):
    option = "--call", "int pthread_mutex_lock(pthread_mutex_t *mutex)"
    assert "by the pthread agent" in collect(*option, work, "locks", 3).stderr
    assert query("SELECT api, count FROM calls WHERE function GLOB '*_lock'") == [("pthread", 3)]
    collect(*option, "--trace", "none", work, "locks", 3)
    assert query("SELECT api, count FROM calls") == [("call", 3)]


@native
def test_python_extension_modules_and_ctypes():
    script = ("import ctypes, sqlite3; sqlite3.connect(':memory:').execute('SELECT 6 * 7');"
              "print(ctypes.CDLL('libz.so.1').crc32(0, b'abc', 3))")
    assert_unharmed(PYTHON, "-c", script, options=[
        "--call", "uLong crc32(uLong crc, const Bytef *buf, uInt len)", "--call",
        "int sqlite3_prepare_v2(sqlite3 *, const char *sql, int, sqlite3_stmt **, const char **)"])
    assert calls_of("crc32")[0][1] == str(0x352441C2)
    assert 'sql="SELECT 6 * 7"' in calls_of("sqlite3_prepare_v2")[0][0]


@native
def test_deflate_in_pigz_is_counted_as_ltrace_counts_it():
    Path("input").write_text("".join(f"{number ** 3}\n" for number in range(60_000)))
    pigz = need("pigz"), "-c", "-1", "-b", 32, "input", "-p"
    if run(need("ltrace"), "-o", "/dev/null", "true", status=None).returncode:
        pytest.skip("ltrace may not trace here")
    # With more threads, ltrace often cuts pigz short.
    run("ltrace", "-c", "-e", "deflate", "-o", "peer", *pigz, 1)
    theirs = int(re.search(r"(\d+) deflate", Path("peer").read_text())[1])
    for threads in 1, 2:
        assert_unharmed(*pigz, threads, options=["--call", DEFLATE], text=False, errors=None)
        assert counts()["deflate"] == theirs > 25


@pytest.mark.parametrize("written, understood", [
    ("ssize_t read(int fd, void buf[.count], size_t count);",
     "long read(int fd,ptr buf,size count)"),
    ("ssize_t write(size_t count; int fd, const void buf[count], size_t count);",
     "long write(int fd,ptr buf,size count)"),
    ("#include <stdio.h>\n\n   FILE *fopen(const char *restrict pathname,\n const char *restrict);",
     "ptr fopen(text pathname,text arg2)"),
    ("char *fgets(char s[restrict .size], int size, FILE *_Nullable restrict stream);",
     "text fgets(ptr s,int size,ptr stream)"),
    ("[[deprecated]] [[noreturn]] void\u00a0bye(unsigned);", "void bye(uint arg1)"),
    ("void qsort(void base[.size * .nmemb], size_t nmemb, size_t size,"
     " int (*compar)(const void [.size], const void [.size]));",
     "void qsort(ptr base,size nmemb,size size,ptr compar)"),
    ("void (*signal(int sig, void (*func)(int)))(int);", "ptr signal(int sig,ptr func)"),
    ("int execv(const char *pathname, char *const argv[]);", "int execv(text pathname,ptr argv)"),
    ("extern int rename (const char *__old, const char *__new) __THROW __nonnull ((1, 2)) __wur;",
     "int rename(text old,text new)"),
    ("ZEXTERN int ZEXPORT deflate OF((z_streamp strm, int flush));",
     "int deflate(ptr strm,int flush)"),
    ("typedef long unsigned int big; typedef struct s { int a; } *handle; big f(handle, enum e e)",
     "size f(ptr arg1,int e)"),
    ("int open(const char *path, int flags); int open(const char *path, int flags, mode_t mode);",
     "int open(text path,int flags,uint mode)"),
    ('extern "C" [[deprecated("use g :)")]] int f(void);', "int f()"),
    ("Feature Test Macro Requirements for glibc (see feature_test_macros(7)):\n\n  f(), g(),\n"
     "  h():\n    Since glibc 2.12:\n    _ISOC99_SOURCE\n    || /* glibc <= 2.19: */ _BSD_SOURCE\n"
     "int next(int a,\n int b)", "int next(int a,int b)"),
    ("long long int _Z1fRKSsc(const std::string &s, char &c) noexcept // C++",
     "long _Z1fRKSsc(ptr s,ptr c)")])
def test_prototypes_as_they_are_pasted(written, understood):
    assert codes(written) == [understood]


@pytest.mark.parametrize("prototype, reason", [
    ("int log_it(const char *format, ...)", "cannot trace log_it: it is variadic"),
    ("int printf(const char *format)", "its arguments vary"),
    ("char *inet_ntoa(struct in_addr in)", "takes a structure by value (in_addr)"),
    ("div_t div(int, int)", "returns a structure by value (div_t)"),
    ("typedef union { int a; } both; void f(both b)", "structure by value (both)"),
    ("double cabs(double complex z)", "complex"),
    ("int setjmp(jmp_buf env)", "returns twice"),
    ("pid_t vfork(void)", "returns twice"),
    ("void *dlopen(const char *filename, int flags)", "who calls it"),
    ("int f(widget w)", "the type widget is unknown"),
    ("deflate", "expected a whole prototype at the end"),
    ("deflate(void *strm)", "expected a result type"),
    ("int f(int a int b", "expected `,` or `)` at the end"),
    ('"int f(int a)"; int g(void)', 'expected a type before `"int f(int a)"`'),
    ("int f(int); int f(double)", "two different prototypes"),
    ("int f(" + "int, " * 40 + "int)", "over 32 parameters"),
    ("int " + "(" * 5000, "fewer brackets"),
    ("".join(f"int f{number}();" for number in range(300)), "at most 256 functions"),
    ("/* nothing */", "no prototype"),
    ("@missing.h", "cannot read missing.h"),
    ("@/dev/zero", "over 1 MiB")], ids=lambda text: text[:40])
def test_what_cannot_be_traced_is_refused_before_the_program_starts(prototype, reason):
    assert_one_line(read("collect", "-o", "run", "--call", prototype, "echo", status=125), reason)
    assert not Path("run").exists()


def test_a_file_as_windows_saves_it():
    lines = ["# zlib", "", DEFLATE, "double cos(double x);  // in libm", "int f(int a,", "  int b)"]
    Path("a, b.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert codes("void first(void) // ends here", "@a, b.txt", "void last(int, int)") == [
        "void first()", "int deflate(ptr strm,int flush)", "double cos(double x)",
        "int f(int a,int b)", "void last(int arg1,int arg2)"]
    Path("wide").write_text(DEFLATE, encoding="utf-16")
    assert_one_line(calltap("env", "--call", "@wide", status=2), "UTF-16")
    Path("bad").write_text("\n".join([*lines, "/* two", "lines */ int g(int, ...);"]))
    assert_one_line(calltap("env", "--call", "@bad", status=2), "bad:8: cannot trace g")


def test_the_most_functions_that_are_allowed_reach_a_child(asked):
    others = "".join(f"int function_number_{number}(const char *first, long second, void *third);"
                     for number in range(255))
    result = collect("env", "-i", asked, "binding", env={"CALLTAP_CALL": others + "int twice(int)"})
    assert result.stderr.count("never found") == 255
    assert counts() == {"twice": 7}
