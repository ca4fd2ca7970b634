"""Times whole programs against each other, to well under the 15% by which the machine swings.

The programs run at once, but each is stopped while another has its turn of a few milliseconds. So
each has all the cores to itself, and all meet the same good and bad moments.
"""

import contextlib
import os
import select
import signal
import subprocess
import time
from pathlib import Path
from typing import List, Sequence, Set

from measuring import Word

SLICE_SECONDS = 0.04

# This goes before the program itself. It says when it is ready and when the program has ended.
MARKED: Sequence[Word] = ["sh", "-c", 'echo; read -r go; "$@" >/dev/null 2>&1 </dev/null; echo $?',
                          "sh"]


def family(pid: int) -> Set[int]:
    pids = {pid}
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                for child in Path(f"/proc/{pid}/task/{thread}/children").read_text().split():
                    pids |= family(int(child))
    return pids


class Job:
    def __init__(self, words: Sequence[Word]) -> None:
        self.process = subprocess.Popen([str(word) for word in words], bufsize=0,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout
        self.output.readline()
        self.stopped: Set[int] = set()
        self.seconds, self.has_ended = 0.0, False
        self.find_newcomers()
        self.input.write(b"\n")

    def send(self, pids: Set[int], number: int) -> None:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def stop(self) -> None:
        self.send(self.stopped, signal.SIGSTOP)

    def resume(self) -> None:
        self.send(self.stopped, signal.SIGCONT)

    def find_newcomers(self) -> None:
        self.stopped = family(self.process.pid)
        self.stop()

    def take_turn(self) -> None:
        start = time.perf_counter()
        self.resume()
        self.has_ended = bool(select.select([self.output], [], [], SLICE_SECONDS)[0])
        self.stop()
        self.seconds += time.perf_counter() - start
        self.find_newcomers()
        if self.has_ended and int(self.output.readline()):
            raise RuntimeError(f"{self.process.args!r} failed")

    def finish(self) -> None:
        self.resume()
        self.process.communicate()


def sliced(*commands: Sequence[Word]) -> List[float]:
    """The seconds of each command's MARKED program. What comes before or after does not count."""
    with contextlib.ExitStack() as stack:
        jobs = []
        for words in commands:
            jobs.append(Job(words))
            stack.callback(jobs[-1].finish)
        while waiting := [job for job in jobs if not job.has_ended]:
            for job in waiting:
                job.take_turn()
    return [job.seconds for job in jobs]


def sliced_rounds(*commands: Sequence[Word], rounds: int) -> Sequence[Sequence[float]]:
    """Each command's seconds in each round. They take turns at going first."""
    return list(zip(*(sliced(*commands[::order])[::order]
                      for order in ([1, -1] * rounds)[:rounds])))
