"""Starting a calltap for each rank of a job, as a launcher that is not here would."""

import contextlib
import os
from pathlib import Path

from harness import CALLTAP, running


def environment(variables):
    return {**os.environ, **{name: str(value) for name, value in variables.items()}}


def open_mpi(job, rank, size):
    return {"PMIX_NAMESPACE": job, "OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": size}


def on_host(name):
    """The words before a command that is to run on a host of that name. They need root."""
    return "unshare", "--uts", "sh", "-c", f'hostname {name} && exec "$@"', "sh"


def launch(variables, job, size, *words, env=None, hosts=0):
    """Runs `calltap WORDS` once for each rank. Returns what they all said on stderr."""
    with contextlib.ExitStack() as stack:
        launchers = [stack.enter_context(running(
            *(on_host(f"node{rank % hosts}") if hosts else ()), CALLTAP, *words,
            env=environment({**(env or {}), **variables(job, rank, size)})))
            for rank in range(size)]
        errors = "".join(launcher.communicate()[1] for launcher in launchers)
    assert [launcher.returncode for launcher in launchers] == [0] * size, errors
    return errors


def litter(directory):
    return [path for path in Path(directory).rglob("*")
            if path.name.startswith(".") or path.suffix in (".live", ".claim", ".tmp")]
