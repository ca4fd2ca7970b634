"""How much slower real programs run, and how much they leave on disk."""

import shutil
from pathlib import Path
from typing import Iterator, Optional, Sequence

from measuring import CALLTAP, ROOT, Row, Word, best, bytes_in, collect, run, seconds


def slowdown(name: str, words: Sequence[Word], target: str, rounds: int = 9,
             size_target: Optional[str] = None) -> Iterator[Row]:
    """The bare program is measured twice, so that the row shows what noise alone gives."""
    if not shutil.which(str(words[0])):
        yield Row(name, "", f"{words[0]} is missing", None, target)
        return
    bare, ours, again = best(lambda: seconds(*words), lambda: seconds(*collect("run", *words)),
                             lambda: seconds(*words), rounds=rounds)
    yield Row(name, f"{ours:.3f} s", f"bare {bare:.3f} s, again {again:.3f} s",
              ours / ((bare + again) / 2), target)
    if size_target is not None:
        calls = int(run(CALLTAP, "report", "run", "--format", "csv", "--sql",
                        "SELECT sum(count) FROM calls").split()[1])
        yield Row("  on disk, a call", f"{bytes_in('run', '*.trace') / calls:.2f} bytes",
                  f"{calls:,} calls", None, size_target)


def write_inputs() -> None:
    Path("numbers").write_text(" ".join(str(n * n) for n in range(3_000_000)))
    for n in range(300):
        methods = "".join(
            f"int m{m}(java.util.List<Integer> l) {{ return l.stream().mapToInt(x -> x * {m}).sum()"
            "; }\n" for m in range(20))
        Path(f"C{n}.java").write_text(f"class C{n} {{\n{methods}}}\n")


def rows() -> Iterator[Row]:
    write_inputs()
    little, sysbench = "at most 1.02", ["sysbench", "--threads=2", "--time=0"]
    yield from slowdown("pigz", ["pigz", "-c", "numbers"], little, size_target="at most 4 bytes")
    yield from slowdown("sysbench cpu", [*sysbench, "--events=20000", "cpu", "run"], little)
    yield from slowdown("sysbench mutex", [*sysbench, "--mutex-locks=500000", "--mutex-loops=1000",
                                           "mutex", "run"], "", size_target="")
    yield from slowdown("clpeak", ["clpeak", "--compute-sp"], little, rounds=3)
    yield from slowdown("javac", ["javac", "-d", "classes", *sorted(Path().glob("*.java"))], "",
                        rounds=2, size_target="at most 4 bytes")
    yield from slowdown("make of calltap's launcher", [
        "env", "MAKEFLAGS=", "make", "-B", "-j2", "-C", ROOT, "CFLAGS=-O0",
        f"BUILD={Path.cwd()}/made", Path.cwd() / "made/bin/calltap"], "", rounds=2)
