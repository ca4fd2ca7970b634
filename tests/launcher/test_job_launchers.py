"""The ranks of launchers that cannot be had here share a run. Only their variables are real."""

from pathlib import Path

import pytest

from harness import calltap, counts, table
from ranks import launch, litter

SLURM_ALLOCATION = {"SLURM_JOB_ID": 7, "SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 1,
                    "SLURM_STEP_ID": 4294967290, "SLURM_PTY_PORT": 1}

LAUNCHERS = {
    "Flux": lambda job, rank, size: {
        "FLUX_JOB_ID": f"ƒ{job}", "FLUX_JOB_ID_PATH": f"/ƒ1/ƒ{job}", "FLUX_TASK_RANK": rank,
        "FLUX_JOB_SIZE": size, "FLUX_JOB_NNODES": 2, "PMI_FD": 99, **SLURM_ALLOCATION},
    "PALS": lambda job, rank, size: {"PALS_APID": job, "PALS_RANKID": rank, "PALS_LOCAL_SIZE": 2},
    "PALS with its PMI": lambda job, rank, size: {
        "PALS_APID": job, "PALS_RANKID": rank, "PMI_RANK": rank, "PMI_SIZE": size},
    "mpirun_rsh": lambda job, rank, size: {
        "MPIRUN_ID": job, "MV2_COMM_WORLD_RANK": rank, "MV2_COMM_WORLD_SIZE": size},
    "unknown, with PMI": lambda job, rank, size: {"PMI_RANK": rank, "PMI_SIZE": size},
    "unknown, as torchrun": lambda job, rank, size: {
        "RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": size},
    "unknown, with no size": lambda job, rank, size: {"ALPS_APP_PE": rank},
}


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_each_job_has_one_run_and_one_summary(work, launcher):
    for job in 1, 2:
        errors = launch(LAUNCHERS[launcher], job, 4, "profile", "--no-sample", work, "locks", job)
        assert errors.count("nothing lost") == 1, errors
    runs = sorted(Path("calltap-runs").iterdir())
    assert [counts(source=run)["pthread_mutex_lock"] for run in runs] == [4, 8]
    assert litter("calltap-runs") == []


def test_an_unknown_launchers_next_job_replaces_the_run_only_by_force(work):
    variables = LAUNCHERS["unknown, with PMI"]
    launch(variables, 1, 3, "collect", "-o", "run", work, "locks", 1)
    result = calltap("collect", "-o", "run", work, "locks", 1, env=variables(2, 1, 3), status=125)
    assert "holds an earlier run" in result.stderr
    launch(variables, 2, 3, "collect", "--force", "-o", "run", work, "locks", 5)
    assert counts()["pthread_mutex_lock"] == 15


def test_a_rank_that_comes_after_the_others_have_left_still_joins(work):
    for rank in 1, 0:
        calltap("collect", "-o", "run", work, "locks", 1, env={"PMI_RANK": rank, "PMI_SIZE": 2})
    assert len(table("processes")) == 2
