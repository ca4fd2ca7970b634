"""Whatever characters a name has, every format stays valid, and gives the name back."""

import json
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import ROOT, collect, csv_file, need, parse_csv, read, run, table

NAMES = [*(f"a{chr(code)}b" for code in [*range(1, 32), 0x7F, 0x85, 0x2028, 0xFDD0, 0xFFFD, 0xFFFE,
                                         0xFFFF, 0x1FFFE, 0x10FFFF]),
         "_x0041_", "_x0041\x01", "_x005F_x0041_", "_xyzzy_", "<a>&amp;]]>", "\uffff\uffff"]
NOT_UTF8 = {b"\xed\xa0\x80": r"\xed\xa0\x80", b"\xf4\x90\x80\x80": r"\xf4\x90\x80\x80",
            b"\xef\xbf": r"\xef\xbf"}
EXPECTED = sorted([*NAMES, *NOT_UTF8.values()])


@pytest.fixture
def named(build):
    collect(build("named_regions.c", f"-I{ROOT}/include"), *NAMES, *NOT_UTF8)


def texts(path):
    """The text of each sheet's cells, by a strict parser, which also reads every other part."""
    with zipfile.ZipFile(path) as book:
        parts = {name: ElementTree.fromstring(book.read(name)) for name in book.namelist()}
    return [re.sub(r"_x([0-9A-Fa-f]{4})_", lambda escape: chr(int(escape[1], 16)), cell.text)
            for name, part in parts.items() if "worksheets/" in name
            for cell in part.iterfind(".//{*}t")]


def test_tables(named):
    assert sorted(row["name"] for row in table("regions")) == EXPECTED
    read("report", "run", "-t", "regions", "-o", "out.csv")
    assert sorted(row["name"] for row in csv_file("out.csv")) == EXPECTED
    read("report", "run", "-o", "all.xlsx")
    assert set(texts("all.xlsx")) >= set(EXPECTED)


def test_a_workbooks_headings_and_odd_numbers(named):
    read("report", "run", "-o", "out.xlsx", "--sql",
         """SELECT char(65535) AS "\ufffe\x02", 1e999 AS huge, printf('%.*c', 40000, '_') long""")
    assert texts("out.xlsx")[:4] == ["\ufffe\x02", "huge", "long", "\uffff"]
    assert b"INF" not in zipfile.ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml").upper()


def test_libreoffice_reads_every_row(named, scratch):
    read("report", "run", "--sql", "SELECT name, count FROM regions", "-o", "out.xlsx")
    run(need("soffice"), f"-env:UserInstallation=file://{scratch}/office", "--headless",
        "--convert-to", "csv:Text - txt - csv (StarCalc):44,34,76", "out.xlsx")
    rows = parse_csv(Path("out.csv").read_bytes().decode())
    assert [row["count"] for row in rows] == ["1"] * len(EXPECTED)
    assert {"a\x01b", "_x0041_", "a\U0010FFFFb"} <= {row["name"] for row in rows}


def test_exports(named):
    read("export", "run", "-o", "out.json")
    events = json.loads(Path("out.json").read_bytes().decode())["traceEvents"]
    assert {event["name"] for event in events} >= set(EXPECTED)
    read("export", "run", "-o", "out.pftrace")
    assert all(name.encode() in Path("out.pftrace").read_bytes() for name in EXPECTED)
