"""Building and running programs with another glibc than this machine's."""

import platform

import pytest

from conda import conda_prefix
from harness import PROGRAMS


class Glibc:
    def __init__(self, version):
        if platform.machine() != "x86_64":
            pytest.skip("the other C libraries are for x86-64")
        self.prefix = conda_prefix(f"glibc-{version}")
        self.root = self.prefix / "x86_64-conda-linux-gnu/sysroot"
        self.loader = self.root / "lib64/ld-linux-x86-64.so.2"
        path = f"{self.root}/lib64:{self.prefix}/lib"
        # The compiler's options, for a program that then starts with that C library by itself.
        self.flags = [f"--sysroot={self.root}", f"-B{self.root}/usr/lib64",
                      f"-L{self.root}/usr/lib64", f"-L{self.prefix}/lib",
                      f"-include{PROGRAMS}/older_libc.h", f"-Wl,--dynamic-linker={self.loader}",
                      f"-Wl,--disable-new-dtags,-rpath,{path}"]
        # The words before a program that is to get none of this machine's libraries.
        self.start = [self.loader, "--inhibit-cache", "--library-path", path]
