"""Follows the advice on each case of tests/corpus/: the predicted saving beside the real one."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator, Optional, Sequence

from measuring import CALLTAP, ROOT, Row, Word, run, seconds

sys.path.append(str(ROOT / "tests/helpers"))
from corpus import (CANNOT_SHOW, CASES, CORPUS, SOURCES, Case, first_row,  # noqa: E402
                    language_commands)

SCALE, ROUNDS, MOST_ROUNDS = 3, 3, 10
STEADY = 0.03  # of the run: how near to the shortest time another must come
MPI_VARIABLES = ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
                 "OMPI_MCA_rmaps_base_oversubscribe", "OMPI_MCA_mpi_yield_when_idle")


def build(source: str) -> Optional[list[str]]:
    """Returns the command that runs it, or None where its compiler is missing."""
    if source in SOURCES:
        compiler, *flags = SOURCES[source]
        command = [str(Path(source).with_suffix("").resolve())]
        building = [compiler, "-O2", "-g", "-fno-optimize-sibling-calls", "-D_GNU_SOURCE",
                    "-pthread", str(CORPUS / source), *flags, "-o", *command]
    else:
        building, command = language_commands(CORPUS / source, Path.cwd())
    if not shutil.which((building or command)[0]):
        return None
    if building:
        run(*building)
    return command


def ask(command: str, *words: Word) -> list[dict[str, Any]]:
    return json.loads(run(CALLTAP, command, "run", *words, "--format", "json", quiet=True))


def predicted_saving(case: Case, findings: list[dict[str, Any]]) -> Optional[float]:
    if case.change:
        row = ask("predict", *case.change)[-1]
        return (row["wall_ns"] - row["predicted_ns"]) / 1e9
    savings = [row["saving_ns"] for row in findings if row["rule"] == case.rule]
    return savings[0] / 1e9 if savings and savings[0] is not None else None


def profile_seconds(name: str, command: list[str]) -> float:
    run(CALLTAP, "profile", "-q", "--force", "-o", name, *command)
    return sum(row["path_ns"] for row in json.loads(
        run(CALLTAP, "report", name, "-t", "path", "--format", "json", quiet=True))) / 1e9


def is_steady(times: Sequence[float], run_seconds: float) -> bool:
    shortest, second = sorted(times)[:2]
    return second - shortest <= STEADY * run_seconds


def measure(command: list[str], fixed: list[str]) -> tuple[float, float]:
    """Returns the shortest time of each, and keeps the shortest profile of the first as `run`.

    A machine's speed drifts, so the three take turns, and go on until each has had its best twice.
    """
    profiled: list[float] = []
    before: list[float] = []
    after: list[float] = []
    for number in range(MOST_ROUNDS):
        profiled.append(profile_seconds(f"run-{number}", command))
        before.append(seconds(*command))
        after.append(seconds(*fixed))
        if number + 1 >= ROUNDS and all(is_steady(times, min(before))
                                        for times in (profiled, before, after)):
            break
    shutil.rmtree("run", ignore_errors=True)
    os.rename(f"run-{profiled.index(min(profiled))}", "run")
    return min(before), min(after)


def perf_names(case: Case, command: list[str]) -> bool:
    """Whether the function with the most samples is the cause."""
    run("perf", "record", "-N", "-F", 500, "-o", "perf.data", *command, quiet=True)
    report = run("perf", "report", "-i", "perf.data", "--stdio", "--sort", "sym", quiet=True)
    top = re.search(r"% +\[.\] (.*)", report)
    return bool(top) and case.cause in top[1]


def yes_or_no(answer: bool) -> str:
    return "yes" if answer else "NO"


class Tally:
    def __init__(self) -> None:
        self.errors: list[float] = []
        self.ours: list[bool] = []
        self.perfs: list[bool] = []

    def follow(self, case: Case, program: list[str]) -> Row:
        command, fixed = (case.command(program, fix, SCALE) for fix in (False, True))
        before, after = measure(command, fixed)
        findings = ask("report", "-t", "findings")
        self.ours.append(case.is_named_by(first_row(case, ask("report", "-t", "path"))))
        named = f"first row: {yes_or_no(self.ours[-1])}"
        if shutil.which("perf"):
            self.perfs.append(perf_names(case, command))
            named += f", perf's top: {yes_or_no(self.perfs[-1])}"
        if not case.has_fix:
            return Row(case.name, f"{len(findings)} findings", "healthy", None, named)
        real = f"saved {(before - after) * 1000:,.0f} of {before * 1000:,.0f} ms"
        saving = predicted_saving(case, findings)
        if saving is None:
            return Row(case.name, "unknown", real, None, named)
        self.errors.append(abs(saving - (before - after)) / before)
        return Row(case.name, f"{saving * 1000:,.0f} ms", real, round(self.errors[-1], 3), named)

    def totals(self) -> Iterator[Row]:
        for what, choose, target in ("median", statistics.median, 5), ("largest", max, 10):
            if self.errors:
                yield Row(f"{what} error, as a share of the run", f"{choose(self.errors):.1%}",
                          f"of {len(self.errors)} predictions", None, f"under {target}%")
        yield Row("causes named first", f"{sum(self.ours)} of {len(self.ours)}",
                  f"perf report {sum(self.perfs)} of {len(self.perfs)}", None, "all")


def rows() -> Iterator[Row]:
    """The ratio is the error, as a share of the run. CASES chooses some, by a regex."""
    os.environ.update(dict.fromkeys(MPI_VARIABLES, "1"))
    programs, tally = {source: build(source) for source in {c.source for c in CASES}}, Tally()
    run(*programs["device.c"], "fill_cache")
    for case in CASES:
        if not re.search(os.environ.get("CASES", ""), case.name):
            continue
        if not programs[case.source]:
            yield Row(case.name, "", f"nothing here builds {case.source}", None, "")
            continue
        try:
            yield tally.follow(case, programs[case.source])
        except subprocess.CalledProcessError as error:
            if error.returncode != CANNOT_SHOW:
                raise
            yield Row(case.name, "", "this machine cannot show it", None, "")
    yield from tally.totals()
