"""What recording an OpenCL call and a dispatch costs, on PoCL's two CPU devices."""

from typing import Iterator, Sequence

from measuring import (FLOOR, ROOT, TURNS, WARM_UP, Row, Word, bytes_in, collect, compared, in_turn,
                       less, run)

SETS, LAUNCHES = 100_000, 5000


def enqueue(device: str, mode: str, count: int, *prefix: Word) -> Sequence[Word]:
    return ["env", f"POCL_DEVICES={device}", *prefix, "./enqueue", mode, count]


def arguments() -> Iterator[Row]:
    bare, floor, ours = in_turn(enqueue("basic", "set", SETS),
                                enqueue("basic", "set", SETS, f"LD_PRELOAD={FLOOR}"),
                                enqueue("basic", "set", SETS, *collect("set")))
    yield compared("clSetKernelArg, added", less(ours, bare), "floor", less(floor, bare),
                   "{:.1f} ns", "at most 2.5")


def launches(device: str) -> Iterator[Row]:
    own, plain, counted = in_turn(
        enqueue(device, "event", LAUNCHES),
        enqueue(device, "plain", LAUNCHES, *collect("plain", "--count", "none")),
        enqueue(device, "plain", LAUNCHES, *collect("counted")))
    beside = "with its own event", own, "{:,.0f} ns"
    yield compared(f"an enqueue on PoCL's {device} device", counted, *beside, "at most 2")
    yield compared("  with --count none", plain, *beside, "at most 1.5")
    size = bytes_in("counted", "*.trace") / (LAUNCHES * (WARM_UP + TURNS))
    yield Row("  on disk", f"{size:.1f} bytes", "", None, "")


def rows() -> Iterator[Row]:
    run("cc", "-O2", "-g", ROOT / "tests/bench/enqueue.c", "-o", "enqueue", "-lOpenCL")
    yield from arguments()
    yield from launches("basic")
    yield from launches("pthread")
