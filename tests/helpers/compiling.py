"""Building the test programs, once for all of pytest's workers."""

import contextlib
import fcntl
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from corpus import language_commands
from harness import CC, PROGRAMS, need, run

FLAGS = ["-O2", "-fno-optimize-sibling-calls", "-g", "-D_GNU_SOURCE", "-pthread"]


def compile_file(compiler, source, flags, output):
    return subprocess.run([compiler, *FLAGS, source, *flags, "-o", output], cwd=output.parent,
                          capture_output=True, text=True)


def toolchain_works(compiler, suffix, flags):
    """Whether an empty program builds with these options and libraries, and no file of ours."""
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "empty" + suffix)
        source.write_text("end\n" if suffix.lower() == ".f90" else "int main(void) { return 0; }\n")
        options = [flag for flag in flags if not os.path.isfile(flag)]
        return compile_file(compiler, source, options, source.with_suffix("")).returncode == 0


class Builder:
    """Keeps each program in a directory of its own, under `root`."""

    def __init__(self, root):
        self.root = root

    @contextlib.contextmanager
    def directory_for(self, *words):
        """Other workers wait meanwhile."""
        command = repr([str(word) for word in words])
        directory = self.root / hashlib.sha256(command.encode()).hexdigest()[:16]
        directory.mkdir(parents=True, exist_ok=True)
        with open(directory.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield directory

    def prepare(self, source):
        """Returns the command that runs a source in Python, Java or Rust."""
        with self.directory_for(source) as directory:
            building, command = language_commands(source, directory)
            if building and not any(directory.iterdir()):
                run(need(building[0]), *building[1:])
        return command

    def __call__(self, source, *flags, compiler=CC, optional=None):
        """Returns the path of the program. One that does not compile fails the test.

        `optional` says what to install, for a program that needs a library or a runtime. The test
        is skipped with those words if not even an empty program builds in the same way.
        """
        need(compiler)
        source = PROGRAMS / source
        with self.directory_for(compiler, source, *flags) as directory:
            output = directory / (source.stem + (".so" if "-shared" in flags else ""))
            if not output.exists():
                result = compile_file(compiler, source, flags, output)
                if result.returncode and optional and not toolchain_works(compiler, source.suffix,
                                                                          flags):
                    pytest.skip(optional)
                assert result.returncode == 0, result.stderr
        return output
