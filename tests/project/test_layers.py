"""Includes point against the way of the data nowhere. docs/architecture.md has the order."""

import re

from harness import ROOT

SHARED = ["include", "common", "languages"]
INSIDE = [*SHARED, "formats/trace", "preload", "agents"]
OUTSIDE = [*SHARED, "support", "formats/trace", "formats/output", "analysis", "report", "launcher"]


def crooked_includes(order):
    def layer_of(path):
        layers = (n for n, layer in enumerate(order) if path.startswith(layer + "/"))
        return next(layers, len(order))

    sources = [path for layer in order for path in (ROOT / layer).rglob("*.[ch]")]
    assert len(sources) > 50
    return [(name, header) for name in (str(path.relative_to(ROOT)) for path in sources)
            for header in re.findall(r'#include "(.*/.*)"', (ROOT / name).read_text())
            if layer_of(header) > layer_of(name) and header != "formats/trace/format.h"]


def test_outside_the_program():
    assert crooked_includes(OUTSIDE) == []


def test_inside_the_program():
    """Of formats/trace, only the encoder is linked in, which the linker checks."""
    assert [pair for pair in crooked_includes(INSIDE) if not pair[0].startswith("formats/")] == []


def sources_with(pattern, *directories):
    return sorted(str(path.relative_to(ROOT)) for directory in directories
                  for path in (ROOT / directory).rglob("*")
                  if path.suffix in (".c", ".h", ".js") and re.search(pattern, path.read_text()))


def test_only_the_report_has_sql():
    assert sources_with(r"sqlite3|SELECT ", "support", "formats", "analysis") == []


def test_there_is_one_way_through_the_chunks():
    assert sources_with(r"decoder_begin|decoder_next|chunk_reader_load", "analysis", "report",
                        "launcher") == ["analysis/records/cursor.c", "analysis/records/cursor.h"]


def test_there_is_one_way_into_an_elf_file():
    assert sources_with(r"\belf_begin\(", *OUTSIDE) == ["analysis/symbols/elf_file.c"]


def test_what_all_topics_share_names_no_api():
    shared = [f"report/{name}" for name in ("database", "diff", "export", "summary", "tracks")]
    assert sources_with(r"""["'](opencl|mpi|pthread|openmp)["']""", *shared) == []
