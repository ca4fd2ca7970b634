"""Showing samples: annotate, and the formats of flame graphs and of gprof."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import CC, PROGRAMS, assert_one_line, collect, line_of, need, query, read, run
from sampling import assert_split, self_samples, split_program  # noqa: F401


@pytest.fixture(scope="session")
def sampled(split, tmp_path_factory):
    path = tmp_path_factory.mktemp("sampled") / "run"
    collect("-g", "-e", "cpu-clock,page-faults", split, 600, into=path)
    return path


def margins(listing):
    return [(int(samples.replace(",", "")), rest)
            for samples, rest in re.findall(r"^ +([\d,]+) +[\d.]+%  +(.*)", listing, re.M)]


@pytest.mark.parametrize("mode", [[], ["--assembly"]], ids=["source", "assembly"])
def test_every_sample_of_a_function_stands_beside_its_code(sampled, mode):
    listing = read("annotate", sampled, "thirty", *mode).stdout
    samples = self_samples(sampled, "event = 'cpu-clock'")["thirty"]
    assert listing.startswith(f"thirty (split): {samples} of ") and "sixty (" not in listing
    assert sum(count for count, _ in margins(listing)) == samples
    assert re.search(rf" {line_of('split.c', 'the hot line')}  .*the hot line", listing)
    hottest = max(margins(listing))[1]
    if mode:
        assert (f"0x{hottest.split(':')[0]}",) in query(
            "SELECT address FROM addresses WHERE function = 'thirty'", sampled)
    else:
        assert "the hot line" in hottest


def test_functions_are_chosen_by_heat_or_by_name(sampled):
    def headings(*words):
        return re.findall(r"^(\S+) \(", read("annotate", *words).stdout, re.M)

    assert headings(sampled)[:3] == ["sixty", "thirty", "ten"]
    assert headings("-i", sampled, "t*", "--module", "split") == ["thirty", "ten"]
    assert headings(sampled, "--inline", "--limit", 1) == ["spin"]
    assert "samples of page-faults" in read("annotate", sampled, "-e", "PAGE-FAULTS").stdout


@pytest.mark.parametrize("words, message", [
    (["sixt", "-e", "cpu-clock"], "did you mean sixty?"),
    (["-e", "cycles"], "choose from cpu-clock, page-faults"),
    (["--module", "nothing", "-e", "cpu-clock"], "give --module a base name: split")])
def test_a_wrong_name_gets_the_right_ones(sampled, words, message):
    assert_one_line(read("annotate", sampled, *words, status=1), message)


def test_without_objdump_or_samples(sampled):
    assert_one_line(read("annotate", sampled, "-e", "cpu-clock", "--assembly",
                         env={"PATH": "/none"}, status=1), "install binutils")
    collect("true")
    for words in ["annotate"], ["export", "-o", "run.folded"], ["export", "-o", "gmon.out"]:
        assert_one_line(read(*words, "run", status=1), "has no CPU samples")
    assert not Path("gmon.out").exists()


def test_a_source_that_moved_or_was_saved_on_windows(split):
    Path("src").mkdir()
    text = (PROGRAMS / "split.c").read_text().replace("the hot line", "the \x1b[31m line")
    Path("src/split.c").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    run(CC, "-O2", "-g", "-pthread", "-I", PROGRAMS, "src/split.c", "-o", "program")
    collect("--sample", "./program", 100)
    before = read("annotate", "run", "sixty")
    assert max(margins(before.stdout))[1].endswith("the \\x1b[31m line */") and not before.stderr
    shutil.move("src", "elsewhere")
    assert "--source-path" in read("annotate", "run", "sixty").stderr
    assert read("annotate", "run", "sixty", "--source-path", "elsewhere").stdout == before.stdout


def test_folded_stacks_hold_every_sample(sampled):
    read("export", sampled, "-o", "run.folded")
    leaves = Counter()
    for line in Path("run.folded").read_text().splitlines():
        stack, samples = line.rsplit(" ", 1)
        assert stack.startswith("split;")
        leaves[stack.split(";")[-1]] += int(samples)
    assert leaves == +self_samples(sampled, "event = 'cpu-clock'")


def flat_profile(program):
    rows = (line.split() for line in run(need("gprof"), "-b", "-p", program).stdout.splitlines())
    return {row[-1]: float(row[2]) for row in rows if len(row) > 3 and row[0][0].isdigit()}


def test_gprof_reads_the_times_and_the_call_graph(sampled, split):
    read("export", sampled, "-o", "gmon.out")
    samples, seconds = self_samples(sampled, "event = 'cpu-clock'"), flat_profile(split)
    assert_split(samples, points=5)
    for name in "sixty", "thirty", "ten":
        assert seconds[name] == pytest.approx(samples[name] / 1000, abs=0.006)
    share = re.search(r"^\[\d+\] +([\d.]+) .* both", run("gprof", "-b", "-q", split).stdout, re.M)
    assert float(share[1]) == pytest.approx(40, abs=5)


def test_gprof_reads_more_samples_than_a_bin_holds_and_no_stacks(split):
    collect("-e", "page-faults:1", split, 14, "faults")
    read("export", "run", "--format", "gmon", "-o", "gmon.out")
    assert flat_profile(split)["fault"] == self_samples()["fault"] > 65535
    run("gprof", split)
