"""Each of libc's ways to open a file counts as one open of it."""

from harness import collect, counts, query, table


def test_every_way_to_open_a_file(build):
    output = collect("--trace", "os", build("opens.c", "-U_FORTIFY_SOURCE")).stdout
    opened = {path: function for function, path in
              (line.split(" ", 1) for line in output.splitlines())}
    assert len(opened) == 20
    assert {row["path"]: row["opens"] for row in table("io") if row["opens"]} == dict.fromkeys(
        opened, 1)
    assert all(counts()[function] == 1 + (function in ("opendir", "mkstemp"))
               for function in opened.values())
    assert query("SELECT function, arguments FROM events WHERE arguments LIKE '%errno=E%'"
                 " AND api = 'io'") == [("opendir", 'path="missing" errno=ENOENT'),
                                        ("mkstemp", 'template="bad" errno=EINVAL')]
