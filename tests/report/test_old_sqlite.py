"""RHEL 8 has SQLite 3.26, and so all of calltap's SQL keeps to what that knows."""

import ctypes
import re
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from conda import conda_prefix
from harness import CALLTAP, calltap, collect, need, need_sample

# What makes a statement of a text that is only a part of one.
BEGINNINGS = [b"", b"SELECT ", b"SELECT 1 FROM t "]
TABLES = ["calls", "threads", "ranks", "messages", "efficiency", "readings"]


@pytest.fixture
def old_library():
    return conda_prefix("sqlite-3.26") / "lib/libsqlite3.so.0"


def parser_of(path):
    """A function that gives a statement's syntax error, or None."""
    library, connection = ctypes.CDLL(str(path)), ctypes.c_void_p()
    library.sqlite3_errmsg.restype = ctypes.c_char_p
    library.sqlite3_open(b":memory:", ctypes.byref(connection))

    def syntax_error(sql):
        statement = ctypes.c_void_p()
        library.sqlite3_prepare_v2(connection, sql, -1, ctypes.byref(statement), None)
        message = library.sqlite3_errmsg(connection)
        library.sqlite3_finalize(statement)
        return message if message.endswith(b"syntax error") else None
    return syntax_error


@pytest.fixture(scope="module")
def texts():
    """All SQL in the program, with something in the place of each of printf's conversions."""
    found = [text for text in CALLTAP.read_bytes().split(b"\0")
             if re.fullmatch(rb"[ -~\n]{12,}", text) and b"<" != text[:1]
             and re.search(rb"\b(SELECT|FROM|AS|SET|BY|WHERE)\b", text)]
    assert len(found) > 200
    return [re.sub(rb"%[!.\d*]*l*[dufgQ]", b"1", re.sub(rb"%[swq]", b"x", text)) for text in found]


def test_it_parses_every_statement(old_library, texts):
    # In the other order, the second name would find the first library again.
    new, old = parser_of("libsqlite3.so.0"), parser_of(old_library)
    assert old(b"SELECT 1 ORDER BY 1 NULLS LAST") and not new(b"SELECT 1 ORDER BY 1 NULLS LAST")
    statements = [beginning + part for text in texts for part in text.split(b";")
                  for beginning in BEGINNINGS]
    assert [(old(sql), sql) for sql in statements if old(sql) not in (None, new(sql))] == []


def test_no_having_lacks_its_group_by(texts):
    """That parses, and is refused only later."""
    assert [text for text in texts for select in text.split(b"SELECT")[-1:]
            if b"HAVING" in select and b"GROUP BY" not in select and b"FROM" in select] == []


def rows_of(database, name):
    """Newer versions add fractions more exactly, so those are left out."""
    return Counter(tuple(cell for cell in row if not isinstance(cell, float))
                   for row in database.execute(f"SELECT * FROM {name}"))


def test_it_gives_the_same_tables(old_library):
    collect("--sample", "--interval", "50ms", "--trace", "mpi,pthread,os", need("mpirun"),
            "-n", 2, need_sample("mpi"))
    Path("old").mkdir()
    Path("old", old_library.name).symlink_to(old_library)
    results = []
    for variables in {}, {"LD_LIBRARY_PATH": "old"}:
        text = calltap("report", "run", "--retranslate", env=variables).stdout
        with closing(sqlite3.connect("run/calltap.db")) as database:
            results.append([re.findall(r"^[A-Z]{4,}", text, re.MULTILINE),
                            {name: rows_of(database, name) for name in TABLES}])
    assert results[0][0] and all(results[0][1].values()) and results[0] == results[1]
    for words in ["view", "run", "-o", "page.html"], ["diff", "run", "run"]:
        assert "cannot" not in calltap(*words, env=variables).stderr
