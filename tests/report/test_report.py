"""report's formats and options, and hostile text in all of them."""

import json
import os
import pty
import shutil
import zipfile
from collections import Counter
from xml.etree import ElementTree

import pytest

from harness import (CALLTAP, PYTHON, calltap, collect, counts, need, need_module, parse_csv, query,
                     read, run, table)

NAMES = [b"a,b;c", b'say "hi"', b"two\nlines", b"bad\xff\xc3", b"=cmd()", b"+1+1", b"@SUM(1)",
         "größe €".encode(), b"\x1b[31m\xc2\x9bred", b"'; DROP--", b"_x0041_", b"<r>&</r>"]
STORED = [name.decode(errors="backslashreplace") for name in NAMES]
GUARDED = ["'" + name if name[0] in "=+@" else name for name in STORED]


@pytest.fixture
def hostile(work, scratch):
    program = shutil.copy(os.fsencode(work), b'=a,"b"\n\xff\x1b]0;')
    collect(b"./" + program, "names", *NAMES)


def raw(*words):
    return run(CALLTAP, "report", "run", *words, text=False, errors=None).stdout


def test_csv_keeps_text_as_text(hostile):
    data = raw("-t", "threads", "--format", "csv")
    assert data.startswith(b"process,host,pid,rank,tid,name,start_ns,end_ns,cpu_ns\r\n")
    assert [row["name"] for row in parse_csv(data.decode())][1:] == GUARDED
    process, = parse_csv(raw("-t", "processes", "--format", "csv").decode())
    assert (process["program"], process["rank"]) == ('\'=a,"b"\n\\xff\x1b]0;', "")


def test_json_and_sql_keep_it_too(hostile):
    assert [row["name"] for row in table("threads")][1:] == STORED
    assert query("SELECT CAST(x'ff41' AS TEXT), 1.5, NULL") == [("\\xffA", 1.5, None)]


@pytest.mark.parametrize("words", [(), ("-t", "threads,processes"), ("--sql", "SELECT char(27)"),
                                   ("-t", "threads", "--format", "csv"),
                                   ("-t", "threads", "--format", "json"), ("-t", "\x1b[2J")])
def test_control_characters_never_reach_a_terminal(hostile, words):
    master, slave = pty.openpty()
    calltap("report", "run", *words, capture_output=False, stdout=slave, stderr=slave, status=None)
    shown = os.read(master, 65536).decode()
    os.close(master)
    os.close(slave)
    assert shown and all(letter.isprintable() or letter in "\r\n" for letter in shown)


def test_csv_styles(hostile):
    sql = ("--sql", "SELECT 0.5 AS a, 'x;y' AS b, -3 AS c")
    assert raw(*sql, "--format", "csv") == b'a,b,c\r\n0.5,"x;y",-3\r\n'
    assert raw(*sql, "--decimal-comma", "--bom") == b'\xef\xbb\xbfa;b;c\r\n0,5;"x;y";-3\r\n'
    assert raw(*sql, "--decimal-comma", "--separator", ",") == b'a,b,c\r\n"0,5","x;y",-3\r\n'
    for separator, letter in ("tab", "\t"), ("_", "_"), ("1", "1"):
        rows = parse_csv(raw("-t", "threads", "--separator", separator).decode(), delimiter=letter)
        assert [(row["process"], row["name"]) for row in rows][1:] == [("1", n) for n in GUARDED]


def test_the_format_follows_the_suffix(hostile, scratch):
    for name in "out.CSV", "out.json", "out.txt":
        read("report", "run", "-t", "threads", "-o", name)
    assert len(parse_csv((scratch / "out.CSV").read_text())) == len(NAMES) + 1
    assert json.loads((scratch / "out.json").read_text()) == table("threads")
    assert (scratch / "out.txt").read_text().split()[:2] == ["process", "host"]
    calltap("report", "run", "-t", "threads", "--sort", "nothing", "-o", "out.json", status=2)
    assert json.loads((scratch / "out.json").read_text()) == table("threads")


def test_a_workbook_has_the_summary_and_typed_sheets(hostile):
    need_module("openpyxl")
    read("report", "run", "-o", "run.xlsx")
    sheets = json.loads(run(PYTHON, "-c", "import json, openpyxl; print(json.dumps({sheet.title:"
                            " list(sheet.values) for sheet in openpyxl.open('run.xlsx')}))").stdout)
    # On a busy machine, it is told that it waited for a CPU.
    assert list(sheets) == ["summary", "processes", "threads", "calls", "events", "counters",
                            "path", *["findings"] * bool(table("findings"))]
    assert sheets["summary"][0][0].startswith("calltap: ")
    assert [dict(zip(sheets["calls"][0], row)) for row in sheets["calls"][1:]] == table("calls")


def calc_rows(path, sheet, locale, scratch, *options):
    """The cells as LibreOffice Calc understood them: (type, value, formula)."""
    profile = scratch / f"profile-{locale}/user"
    profile.mkdir(parents=True, exist_ok=True)
    (profile / "registrymodifications.xcu").write_text(
        '<oor:items xmlns:oor="http://openoffice.org/2001/registry"><item oor:path='
        '"/org.openoffice.Setup/L10N"><prop oor:name="ooSetupSystemLocale" oor:op="fuse">'
        f'<value>{locale}</value></prop></item></oor:items>')
    run(need("soffice"), f"-env:UserInstallation=file://{profile.parent}", "--headless", *options,
        "--convert-to", "ods", "--outdir", "calc", path)
    content = zipfile.ZipFile(f"calc/{path.split('.')[0]}.ods").read("content.xml")

    def attribute(element, name):
        return next((value for key, value in element.items() if key.endswith("}" + name)), None)

    def text_of(cell):
        return "\n".join("".join(part.itertext()) for part in cell.findall("{*}p"))

    return [[(attribute(cell, "value-type"), attribute(cell, "value") or text_of(cell),
              attribute(cell, "formula"))
             for cell in row for _ in range(min(int(attribute(cell, "number-columns-repeated")
                                                    or 1), 20))]
            for row in ElementTree.fromstring(content).findall(".//{*}table")[sheet]
            .iterfind(".//{*}table-row")]


@pytest.mark.parametrize("locale", ["en-US", "de-DE"])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_libreoffice_calc_reads_it_right(hostile, scratch, locale, suffix):
    german_csv = locale == "de-DE" and suffix == "csv"
    read("report", "run", "-o", f"out.{suffix}", *(["--decimal-comma", "--bom"] * german_csv),
         "--sql", "SELECT name, tid, 0.125 AS share, program FROM threads JOIN processes"
         " USING (process) WHERE tid != threads.pid")
    options = [f"--infilter=CSV:{59 if german_csv else 44},34,76"] * (suffix == "csv")
    rows = calc_rows(f"out.{suffix}", 0, locale, scratch, *options)[1:len(NAMES) + 1]
    for row, stored, guarded, thread in zip(rows, STORED, GUARDED, table("threads")[1:],
                                            strict=True):
        assert [cell[2] for cell in row[:4]] == [None] * 4
        assert row[1][:2] == ("float", str(thread["tid"])) and row[2][:2] == ("float", "0.125")
        assert row[3][0] == "string" and '=a,"b"\n\\xff' in row[3][1]
        if "\x1b" not in stored:
            assert row[0][0] == "string" and row[0][1].strip() in (stored, guarded)


def test_group_by_sort_and_limit(work):
    collect("sh", "-c", f"{work} locks 5 2; {work} locks 100")

    def lock_counts(*words):
        return [row["count"] for row in table("calls", *words)
                if row["function"] == "pthread_mutex_lock"]

    assert lock_counts() == [15, 100] == lock_counts("--group-by", "pid")
    assert lock_counts("--group-by", "TID") == [5, 5, 5, 100]
    assert lock_counts("--group-by", "none") == [115] == lock_counts("--group-by", "program")
    assert sorted(lock_counts("--group-by", "site")) in ([5, 10, 100], [15, 100])
    assert lock_counts("--sort", "count") == [100, 15]
    assert lock_counts("--sort", "count:asc") == [15, 100]
    assert [row["function"] for row in table("calls", "--sort", "function", "--limit", 2)] == [
        "pthread_create", "pthread_join"]
    starts = [row["start_ns"] for row in table("events", "--sort", "start_ns")]
    assert starts == sorted(row["start_ns"] for row in table("events"))
    assert len(table("events", "--limit", 7)) == 7
    assert {row["function"]: row["count"]
            for row in table("events", "--group-by", "function")} == counts()
    assert [(row["program"], row["count"])
            for row in table("processes", "--group-by", "program")] == [("sh", 1), ("work", 2)]
    shown = read("report", "run", "-t", "events")
    assert shown.stdout.count("\n") == 101 and "--limit 0" in shown.stderr


def test_several_runs_in_one_call(work, opencl):
    collect("--count", "page-faults", opencl, "plain")
    collect("--count", "task-clock", opencl, "plain", into="other")
    rows = table("kernels", "other")
    assert [(row["run"], row["page-faults"] is None, row["task-clock"] is None)
            for row in rows] == [("run", False, True), ("other", True, False)]
    assert read("report", "run", "other").stdout.count("DEVICES") == 2


def test_funcfilter(work):
    collect("sh", "-c", f"{work} waits 200; {work} locks 3")

    def filtered(expression):
        return counts("--filter", f"FuncFilter( {expression} )")

    slow = Counter(row["function"] for row in table("events") if row["duration_ns"] >= 40e6)
    assert filtered("duration(40ms:)") == slow and slow["sem_clockwait"] == 1
    assert filtered("tg(3) && !fg(*unlock)") == {"pthread_mutex_lock": 3}
    assert filtered("fg(sem_init) || fg(pthread) && NONE") == {"sem_init": 1}
    assert filtered("!!(" * 64 + "ALL" + ")" * 64) == counts()
    assert filtered("NONE||" * 10000 + "fg(sem_init)") == {"sem_init": 1}


@pytest.mark.parametrize("expression,column,hint", [
    ("p2pfilter(sendr(0))", 11, "did you mean sender?"), ("p2pfilter(sender(0)", 20, "')'"),
    ("sender(0)", 1, "p2pfilter"), ("funcfilter(tag(1))", 12, "does not apply"),
    ("p2pfilter(tag(5:1))", 15, "start <= stop"), ("p2pfilter(tag(0:9:0))", 15, "step"),
    ("p2pfilter(tag(x))", 15, "whole number"), ("p2pfilter(ALL) x", 16, "'#'"),
    ("p2pfilter(ALL)#p2pfilter(ALL)", 16, "twice"), ("funcfilter(" + "(" * 90000, 76, "nested")],
    ids=lambda value: str(value)[:30])
def test_filter_errors_point_at_the_column(expression, column, hint):
    message, shown, pointer = read("report", "--filter", expression, status=2).stderr.splitlines()
    assert f"column {column}: " in message and hint in message
    assert shown[len(pointer) - 1:][:5] == expression[column - 1:][:5]
