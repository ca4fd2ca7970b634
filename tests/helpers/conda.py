"""Other versions of libraries and runtimes, from conda-forge. `.ci/conda` has their table."""

import os
from pathlib import Path

import pytest

from harness import ROOT

ENVIRONMENTS = Path(os.environ.get("CALLTAP_TEST_CONDA") or ROOT / "build/conda").resolve()


def conda_prefix(name):
    """The directory of that environment. Skips the test if it has not been made."""
    prefix = ENVIRONMENTS / name
    if not (prefix / ".complete").exists():
        pytest.skip(f"`.ci/conda {name}` has not installed it from conda-forge, with micromamba")
    return prefix
