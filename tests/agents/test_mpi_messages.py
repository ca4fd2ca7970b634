"""Messages and bytes are right, on Open MPI and MPICH."""

import re
from collections import Counter
from pathlib import Path

import pytest

from harness import claimed, collect, counts, line_of, need, query, run, table
from mpi_jobs import assert_all_matched, assert_exact, each_mpi, matrix, record


@each_mpi
@pytest.mark.parametrize("scenario", ["forms", "threads"])
def test_every_message_is_counted_and_matched(build, library, scenario):
    assert_exact(record(build, library, "mpi_messages.c", 2, scenario))


@each_mpi
def test_more_than_two_gibibytes(build, library):
    assert_exact(record(build, library, "mpi_messages.c", 1, "huge"))
    assert matrix()[0, 0][1] > 2**31


def test_large_counts_partitions_and_persistent_collectives(build):
    output = record(build, "mpich", "mpi_messages.c", 2, "version_4")
    if "MPI_Send_c" not in output:
        pytest.skip("this MPICH is older than MPI 4")
    assert_exact(output)
    assert set(query("SELECT function, count, bytes_sent, bytes_received FROM collectives")) == {
        ("MPI_Allreduce_init", 3, 12, 12), ("MPI_Alltoallv_c", 1, 8, 8)}


@pytest.mark.parametrize("options", [[], ["--threshold", "1s"], ["--stacks"], ["--nested"]],
                         ids=str)
def test_a_stream_of_blocking_calls_is_exact_however_it_is_recorded(build, options):
    assert_exact(record(build, "mpich", "mpi_messages.c", 2, "stream", *options))
    sends = query("SELECT arguments FROM events WHERE function = 'MPI_Send' ORDER BY start_ns")
    assert [re.search("count=.*", text)[0] for text, in sends] == [
        f"count={i % 20} datatype=MPI_CHAR dest=1 tag={i % 300} comm=MPI_COMM_WORLD"
        for i in range(6000)]


@each_mpi
def test_collectives_windows_and_files_count_their_bytes(build, library):
    output = record(build, library, "mpi_bytes.c", 3, "everything")
    given, taken = Counter(), Counter()
    for function, rank, sent, received in re.findall(r"^moved (\w+) (\d) (\d+) (\d+)$", output,
                                                     re.MULTILINE):
        given[function, int(rank)] += int(sent)
        taken[function, int(rank)] += int(received)
    rows = query("SELECT function, rank, sum(bytes_sent), sum(bytes_received) FROM collectives"
                 " GROUP BY 1, 2 UNION ALL SELECT function, rank, bytes_sent, bytes_received"
                 " FROM one_sided WHERE target = (rank + 1) % 3 UNION ALL"
                 " SELECT function, rank, write_bytes, read_bytes FROM mpi_io"
                 " WHERE path = 'numbers'")
    assert {row[:2]: row[2:] for row in rows} == {key: (given[key], taken[key]) for key in given}
    assert counts("--category", "mpi") == claimed(output)
    assert matrix() == {}
    assert_all_matched()


@each_mpi
def test_unmatched_messages_and_leaked_requests_are_named(build, library):
    record(build, library, "mpi_messages.c", 2, "mistakes")
    found = {row["rule"]: row for row in table("findings")}
    for rule, marker in ("unmatched", "never received"), ("leak", "never completed"):
        assert found[rule]["rank"] == 0 and marker in found[rule]["subject"]
        assert f"mpi_messages.c:{line_of('mpi_messages.c', marker)})" in found[rule]["site"]
    assert "with rank 1 and tag 77" in found["unmatched"]["message"]
    assert query("SELECT count, unmatched FROM messages") == [(2, 1)]


@pytest.mark.parametrize("mode", [[], ["-a", "-z", "-S"]], ids=["plain", "posted"])
def test_netpipe_agrees_with_open_mpis_monitoring(mode):
    if "monitoring" not in run(need("ompi_info")).stdout:
        pytest.skip("this Open MPI has no monitoring")
    collect(need("mpirun.openmpi"), "-n", 2, "--mca", "pml_monitoring_enable", 2,
            "--mca", "pml_monitoring_enable_output", 3,
            "--mca", "pml_monitoring_filename", Path.cwd() / "seen",
            need("NPopenmpi"), "-u", 100000, "-n", 3, "-p", 0, *mode)
    seen = "".join(path.read_text() for path in Path().glob("seen.*.prof"))
    rows = re.findall(r"^E\t(\d)\t(\d)\t(\d+) bytes\t(\d+) msgs", seen, re.MULTILINE)
    assert len(rows) == 2
    assert matrix() == {(int(sender), int(receiver)): (int(count), int(size))
                        for sender, receiver, size, count in rows}
    assert_all_matched()
