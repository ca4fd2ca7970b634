"""What recording an OpenCL call and a dispatch costs, on PoCL's two CPU devices."""

from pathlib import Path
from typing import Callable, Iterator, Optional

from measuring import FLOOR, ROOT, Row, Word, best, bytes_in, collect, run

SETS, LAUNCHES = 1_000_000, 60_000


def cost(device: str, mode: str, count: int, *prefix: Word,
         preload: Optional[Path] = None) -> Callable[[], float]:
    return lambda: float(run("env", f"POCL_DEVICES={device}", *prefix, "./enqueue", mode, count,
                             preload=preload))


def arguments() -> Iterator[Row]:
    bare, floor, ours = best(cost("basic", "set", SETS), cost("basic", "set", SETS, preload=FLOOR),
                             cost("basic", "set", SETS, *collect("set")))
    yield Row("clSetKernelArg, added", f"{ours - bare:.1f} ns", f"floor {floor - bare:.1f} ns",
              (ours - bare) / (floor - bare), "at most 2.5")


def launches(device: str) -> Iterator[Row]:
    own, ours, counted = best(cost(device, "event", LAUNCHES),
                              cost(device, "plain", LAUNCHES, *collect("plain", "--count", "none")),
                              cost(device, "plain", LAUNCHES, *collect("counted")))
    beside = f"with its own event {own:,.0f} ns"
    yield Row(f"an enqueue on PoCL's {device} device", f"{ours:,.0f} ns", beside, ours / own,
              "at most 1.5")
    yield Row("  with the default counters", f"{counted:,.0f} ns", beside, counted / own, "")
    yield Row("  on disk", f"{bytes_in('plain', '*.trace') / LAUNCHES:.1f} bytes", "", None, "")


def rows() -> Iterator[Row]:
    run("cc", "-O2", "-g", ROOT / "tests/bench/enqueue.c", "-o", "enqueue", "-lOpenCL")
    yield from arguments()
    yield from launches("basic")
    yield from launches("pthread")
