"""Measures calltap beside a floor or a peer, in one run. docs/performance.md has the method.

Each bench_NAME.py is a part, whose rows() yields its rows. Arguments after the first choose parts.
"""

import importlib
import os
import sys
import tempfile
from pathlib import Path

from measuring import BUILD


def main() -> None:
    parts = sorted(path.stem[len("bench_"):] for path in Path(__file__).parent.glob("bench_*.py"))
    if not set(sys.argv[2:]) <= set(parts):
        sys.exit(f"ONLY takes some of: {' '.join(parts)}")
    layout = "{:42} {:>12}  {:30} {:>6}  {:18} {}"
    print(layout.format("", "calltap", "beside", "ratio", "spread", "target"))
    for part in sys.argv[2:] or parts:
        with tempfile.TemporaryDirectory(dir=BUILD) as directory:
            os.chdir(directory)
            for row in importlib.import_module(f"bench_{part}").rows():
                ratio = "" if row.ratio is None else f"{row.ratio:.{4 if row.spread else 3}g}"
                print(layout.format(row.what, row.ours, row.beside, ratio, row.spread, row.target),
                      flush=True)


if __name__ == "__main__":
    main()
