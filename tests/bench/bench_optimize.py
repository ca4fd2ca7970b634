"""How much faster `calltap optimize` makes SQLite, on more work than it was profiled with."""

import shutil
import statistics
import subprocess
from typing import Iterator

from bench_call import cpu_seconds
from measuring import BUILD, CALLTAP, Row, run

PAIRS, ORDERS = 15, 15_000


def rows() -> Iterator[Row]:
    for method, target in ("instrument", "under 1"), ("sample", ""):
        what = f"SQLite's CPU time, by --method {method}"
        try:
            shutil.copy(BUILD / "samples/sqlite_driver", "driver")
            run(CALLTAP, "optimize", "-q", "--runs", 6, "--method", method, "./driver")
        except (OSError, subprocess.CalledProcessError):
            yield Row(what, "", "it needs BOLT and `make samples`", None, target)
            continue
        pairs = [(cpu_seconds("./driver.optimized", ORDERS), cpu_seconds("./driver", ORDERS))
                 for _ in range(PAIRS)]
        ours, original = map(statistics.median, zip(*pairs))
        yield Row(what, f"{ours:.3f} s", f"original {original:.3f} s",
                  statistics.median(new / old for new, old in pairs), target)
