"""What recording a pthread call costs, beside the floor and each peer that is installed."""

import shutil
import subprocess
import time
from pathlib import Path
from typing import Callable, Dict, Iterator, Tuple

from measuring import (FLOOR, MUTEX, SOME, TURNS, WARM_UP, Row, best, bytes_in, collect, compared,
                       in_turn, less, paired, record_with_uftrace, run, seconds)

TURN_CALLS, PEER_CALLS = 300_000, 2_000_000
LTRACE_CALLS = 10_000

# A peer's nanoseconds and bytes for each call.
Cost = Tuple[float, float]


def last_number(output: str) -> float:
    return float(next(line for line in reversed(output.splitlines()) if line[:1].isdigit()))


def uftrace() -> Cost:
    return float(record_with_uftrace(PEER_CALLS)), bytes_in("uftrace.data") / PEER_CALLS


def eztrace() -> Cost:
    shutil.rmtree("mutex_trace", ignore_errors=True)
    output = run("eztrace", "-t", "pthread", MUTEX, PEER_CALLS, 1, quiet=True)
    return last_number(output), bytes_in("mutex_trace") / PEER_CALLS


def lttng() -> Cost:
    """Its consumer must keep up, or it would drop events and seem cheaper than it is."""
    shutil.rmtree("lttng", ignore_errors=True)
    with subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"]) as daemon:
        try:
            time.sleep(1)
            run("lttng", "create", "bench", "-o", Path("lttng").resolve())
            run("lttng", "enable-channel", "-u", "--subbuf-size=8M", "--num-subbuf=8", "calls")
            run("lttng", "enable-event", "-u", "-c", "calls", "lttng_ust_pthread:*")
            run("lttng", "start")
            output = run(MUTEX, PEER_CALLS, 1, preload=Path("liblttng-ust-pthread-wrapper.so.1"))
            run("lttng", "destroy", "bench")
        finally:
            daemon.terminate()
    return float(output), bytes_in("lttng") / PEER_CALLS


def ltrace() -> Cost:
    output = run("ltrace", "-f", "-T", "-o", "ltrace.txt", "-e", "pthread_mutex_*", MUTEX,
                 LTRACE_CALLS, 1)
    return float(output), Path("ltrace.txt").stat().st_size / LTRACE_CALLS


PEERS: Dict[str, Callable[[], Cost]] = {
    "uftrace": uftrace, "eztrace": eztrace, "lttng": lttng, "ltrace": ltrace}


def beside_peers(bare: float, added: float, size: float) -> Iterator[Row]:
    for name, measure in PEERS.items():
        if not shutil.which(name):
            yield Row("  beside a peer", "", f"{name} is missing", None, "")
            continue
        cost, peer_size = min(measure() for _ in range(3))
        yield Row("  beside a peer", f"{added:.1f} ns", f"{name} {cost - bare:,.0f} ns",
                  added / (cost - bare), "at most 0.33")
        yield Row("    on disk", f"{size:.2f} bytes", f"{name} {peer_size:.0f} bytes",
                  size / peer_size, "")


def calls() -> Iterator[Row]:
    def cost_together() -> float:
        return float(run(*collect("two", MUTEX, SOME, 2)))

    def cost_apart() -> float:
        """Two processes keep both cores as busy as two threads do, and share nothing."""
        both = f"'{MUTEX}' {SOME} 1 & '{MUTEX}' {SOME} 1; wait"
        return sum(map(float, run(*collect("apart", "sh", "-c", both)).split())) / 2

    bare, floor, ours = in_turn([MUTEX, TURN_CALLS],
                                ["env", f"LD_PRELOAD={FLOOR}", MUTEX, TURN_CALLS],
                                collect("one", MUTEX, TURN_CALLS))
    added, size = less(ours, bare), bytes_in("one", "*.trace") / (TURN_CALLS * (WARM_UP + TURNS))
    yield compared("mutex call, added", added, "floor", less(floor, bare), "{:.1f} ns",
                   "at most 1.5")
    together, apart = ([cost - min(bare) for cost in costs]
                       for costs in paired(cost_together, cost_apart, rounds=25))
    yield compared("  on two threads at once", together, "two processes", apart, "{:.1f} ns", "1")
    yield Row("  on disk", f"{size:.2f} bytes", "", None, "at most 2 bytes")
    yield from beside_peers(min(bare), min(added), size)


def starts() -> Iterator[Row]:
    script = ["sh", "-c", "i=0; while [ $i -lt 1000 ]; do /bin/true; i=$((i + 1)); done"]

    def traced() -> float:
        shutil.rmtree("script", ignore_errors=True)
        return seconds(*collect("script", *script))

    bare, floor, ours = paired(lambda: seconds(*script),
                               lambda: seconds("env", f"LD_PRELOAD={FLOOR}", *script), traced,
                               rounds=20)
    yield compared("a script of 1,000 commands", ours, "bare", bare, "{:.2f} s", "at most 1.5")
    yield compared("  added to each process", less(ours, bare), "preloading the floor",
                   less(floor, bare), "{:.2f} ms", "")


def launches() -> Iterator[Row]:
    bare, ours = best(lambda: seconds("true"), lambda: seconds(*collect("once", "true")), rounds=25)
    yield Row("the launcher, added to any run", f"{(ours - bare) * 1000:.1f} ms",
              f"a bare process {bare * 1000:.1f} ms", None, "")


def rows() -> Iterator[Row]:
    yield from calls()
    yield from starts()
    yield from launches()
