"""Failing each of a command's writes in turn, with tests/programs/failing.c.

A sweep tries a few of each kind of operation. With TEST_EVERY_FAULT=1 it tries them all, or
some hundred where there are more.
"""

import errno
import os
import re
import shutil
import sqlite3
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import pytest

from harness import CALLTAP, run, until

EVERY_FAULT = bool(os.environ.get("TEST_EVERY_FAULT"))
FULL_FROM_THEN_ON, BROKEN_ONCE = f"{errno.ENOSPC}+", f"{errno.EIO}"
FAULTS = [FULL_FROM_THEN_ON, BROKEN_ONCE, *[f"{errno.ENOSPC}", f"{errno.EIO}+"] * EVERY_FAULT]


def contents(path):
    """What a file holds, less what differs each time that it is written."""
    if path.suffix == ".xlsx" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as book:
            return {name: book.read(name) for name in book.namelist() if "docProps" not in name}
    if path.name.startswith("calltap.db"):
        with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as database:
            return sorted(database.iterdump())
    if path.suffix == ".otf2":
        return path.stat().st_size
    return path.read_bytes()


def snapshot(root):
    return {str(path.relative_to(root)): path.is_dir() or contents(path)
            for path in root.rglob("*") if not re.fullmatch(r"calltap-\d+(-\w+)?", path.name)}


def is_in_use(root):
    """The other side of a connection may outlive a command that has failed."""
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if os.readlink(link) == str(root):
                return True
    return False


class Sweep:
    """Runs a command in a new copy of `original` each time. Its TMPDIR is in there too."""

    def __init__(self, failing, original, *words, env=None):
        self.failing, self.original, self.words, self.env = failing, original, words, env or {}
        self.root = original.with_name("trial")
        (original / "tmp").mkdir(exist_ok=True)
        self.before = snapshot(original)
        result = self.attempt(0, 0)
        if result.returncode == 77:
            pytest.skip("this kernel has no seccomp notifications")
        assert result.returncode == 0, result.stderr
        self.operations = re.findall(r"^failing: (\w+) (.*)$", result.stderr, re.MULTILINE)
        self.after = snapshot(self.root)
        assert self.operations and self.after != self.before

    def attempt(self, number, fault):
        shutil.rmtree(self.root, ignore_errors=True)
        shutil.copytree(self.original, self.root, symlinks=True)
        return self.again(self.failing, self.root, number, fault)

    def again(self, *prefix):
        result = run(*prefix, CALLTAP, *self.words, cwd=self.root, status=None,
                     env={"TMPDIR": self.root / "tmp", **self.env})
        until(lambda: not is_in_use(self.root))
        return result

    def numbers(self, each=3):
        """The first, middle and last of each kind of operation in each directory."""
        kinds = {}
        for number, (name, path) in enumerate(self.operations, 1):
            where = Path(self.root, path).relative_to(self.root).parts[:-1][:1]
            kinds.setdefault((name, where), []).append(number)
        chosen = set()
        for numbers in kinds.values():
            some = [numbers[len(numbers) // 2], numbers[-1], numbers[0]][:each]
            chosen.update(some + numbers[::1 + len(numbers) // 100] if EVERY_FAULT else some)
        return sorted(chosen)

    def faults(self, each=3):
        """Each attempt's result, the files that it left, and its fault in the system's words."""
        for number in self.numbers(each):
            for fault in FAULTS:
                result = self.attempt(number, fault)
                yield result, snapshot(self.root), os.strerror(int(fault.rstrip("+")))
