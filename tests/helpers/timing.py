"""What the test programs and the machine measured, for tests that hold at any speed and load."""

import os
import struct
import time
from collections import defaultdict
from pathlib import Path

from harness import table

# With this in its environment, a program leaves its figures for `measured`.
MEASURE = {"MEASURED_TO": "measured"}
NEVER = 2**64 - 1
CLOCK_REALTIME_COARSE = 5
WINDOW_OFFSET, WATCHED_OFFSET = 16, 3912  # in struct control


def measured():
    """The values of each name, as programs/timing.h wrote them. Reading removes them."""
    values = defaultdict(list)
    for name, value in map(str.split, Path("measured").read_text().splitlines()):
        values[name].append(int(value))
    Path("measured").unlink()
    return dict(values)


class StolenTime:
    """perf's clocks count what a hypervisor and interrupts take, and a thread's CPU clock may not.

    `most_ns` bounds that for all CPUs, since this was made.
    """

    def __init__(self):
        self.start = self.ticks()

    @staticmethod
    def ticks():
        """The columns irq, softirq and steal."""
        return [int(word) for word in Path("/proc/stat").read_text().split()[6:9]]

    def most_ns(self):
        """Each column was rounded down."""
        ticks = sum(now - start + 1 for now, start in zip(self.ticks(), self.start) if now)
        return (ticks + 1) * 10**9 // os.sysconf("SC_CLK_TCK")


def coarse_ns():
    """The clock by which a process decides whether to record."""
    return time.clock_gettime_ns(CLOCK_REALTIME_COARSE)


def recording_window():
    """From when and until when the run records, on the wall clock."""
    return struct.unpack_from("<2Q", Path("run/calltap.control").read_bytes(), WINDOW_OFFSET)


def watched_ns():
    """When the launcher last saw the program running, on the wall clock."""
    return struct.unpack_from("<Q", Path("run/calltap.control").read_bytes(), WATCHED_OFFSET)[0]


def advice(*words):
    """The findings, but for the one that any program rightly gets on a busy machine."""
    return [row for row in table("findings", *words) if row["rule"] != "oversubscribed"]


def findings_on(source):
    """The advice, but for waits at locks that other code takes: those come by chance."""
    return [row for row in advice()
            if row["rule"] != "lock_contention" or f"({source}:" in (row["site"] or "")]
