"""Readings over time: a program's counters with --interval, and the machine's with timechart."""

import shutil
import signal
from pathlib import Path

import pytest

from harness import (CALLTAP, READER, assert_one_line, calltap, collect, csv_file, need_namespaces,
                     parse_csv, query, read, run, running, summary, table)
from sampling import need_samples
from timing import StolenTime


def test_readings_add_up_to_each_programs_counters(build):
    split = build("split.c", "-fomit-frame-pointer")
    collect("--interval", "40ms", "sh", "-c", f"{split} 150 threads; {split} 1 faults; sleep 0.5;"
            f" exec {split} 100")
    rows = query("SELECT event, sum(r.value), c.value, count(*) FROM readings r JOIN counters c"
                 " USING (process, event) JOIN processes USING (process) WHERE program = 'split'"
                 " AND event IN ('task-clock', 'page-faults') GROUP BY process, event")
    assert len(rows) == 6
    for event, read_, counted, _ in rows:
        assert read_ == pytest.approx(counted, rel=0.05, abs=5e6 if event == "task-clock" else 150)
    assert max(row[3] for row in rows) > 1
    assert query("SELECT min(value) FROM ratios JOIN processes USING (process)"
                 " WHERE program = 'sleep' AND ratio = 'cpus_used'") == [(0,)]
    assert "OVER TIME" in summary()


def test_shared_counters_are_scaled_and_marked_and_give_ratios(build):
    need_samples()
    stolen = StolenTime()
    collect("--interval", "50ms", "--count", "task-clock,cycles,instructions", "env", "-u",
            "LD_PRELOAD", build("split.c", "-fomit-frame-pointer"), 300,
            env={"LD_PRELOAD": build("shared_counters.c", "-shared", "-fPIC")})
    slack = stolen.most_ns()
    busy = [row for row in table("readings") if row["event"] == "cycles" and row["value"]]
    assert {round(row["running_percent"]) for row in busy} == {25}
    assert 0.7 * 300e6 < sum(row["value"] for row in busy) < 1.2 * 300e6 + slack
    ratios = {row["ratio"]: row["value"] for row in table("ratios", "--group-by", "none")}
    assert ratios["instructions_per_cycle"] == pytest.approx(2, rel=0.1)
    assert "scaled" in summary()


def test_a_chart_is_a_live_table_and_csv():
    result = read("timechart", "--interval", "50ms", "--duration", "0.2", "--per-cpu", "-oc.csv")
    rows = csv_file("c.csv")
    assert result.stdout.split()[:2] == ["seconds", "cpu%"]
    assert 1 <= len(rows) == len(result.stdout.splitlines()) - 1 <= 4
    assert int(rows[-1]["time_ns"]) >= 0.2e9 and "cpu0_percent" in rows[0]
    memory = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    assert 0 < int(rows[0]["memory_bytes"]) < int(memory["MemTotal:"]) * 1024


def test_a_chart_leaves_a_program_its_output_and_status(build):
    split = build("split.c", "-fomit-frame-pointer")
    result = calltap("timechart", "--format", "csv", "--interval", "1m", "--", "sh", "-c",
                     f"{split} 200; echo own; exit 7", status=7)
    row, = parse_csv(result.stderr)
    assert result.stdout == "own\n" and 0 < float(row["user_percent"]) <= float(row["cpu_percent"])


def test_a_chart_goes_beside_the_run_of_its_id():
    calltap("timechart", "-q", "--runid", "x", "--", CALLTAP, "collect", "--runid", "x", "true")
    assert csv_file("calltap-runs/x/timechart.csv") and table("processes", source="calltap-runs/x")
    assert_one_line(read("timechart", "--runid", "../x", status=2), "takes a name")


def test_rows_come_at_once_and_ctrl_c_ends_the_chart():
    with running(READER, "timechart", "--interval", "20ms", "--format", "csv") as chart:
        assert chart.stdout.readline().startswith("time_ns,cpu_percent,")
        assert chart.stdout.readline()
        chart.send_signal(signal.SIGINT)
        assert chart.wait() == 0


def test_sensors_where_the_machine_has_them():
    need_namespaces("--map-root-user", "--mount")
    files = {"devices/system/cpu/cpu0/cpufreq/scaling_cur_freq": 1000000,
             "devices/system/cpu/cpu1/cpufreq/scaling_cur_freq": 3000000,
             "class/hwmon/hwmon0/name": "coretemp", "class/hwmon/hwmon0/temp1_input": 41000,
             "class/hwmon/hwmon0/temp2_input": 55500, "class/hwmon/hwmon0/temp3_input": "",
             "class/hwmon/hwmon1/name": "=GPU", "class/hwmon/hwmon1/power1_average": 120500000,
             "class/hwmon/hwmon2/name": "coretemp", "class/hwmon/hwmon2/temp1_input": -5000,
             "class/thermal/thermal_zone0/type": "soc", "class/thermal/thermal_zone0/temp": 30000,
             "class/powercap/intel-rapl:0/name": "package-0",
             "class/powercap/intel-rapl:0/energy_uj": 990_000_000,
             "class/powercap/intel-rapl:0/max_energy_range_uj": 1_000_000_000}
    for name, value in files.items():
        Path("sys", name).parent.mkdir(parents=True, exist_ok=True)
        Path("sys", name).write_text(f"{value}\n")

    def chart(script):
        return run("unshare", "--map-root-user", "--mount", "sh", "-c",
                   'mount --bind sys /sys && exec "$@"', "sh", CALLTAP, "timechart", "--interval",
                   "1m", "-o", "chart.csv", "--", "sh", "-c", script).stderr

    assert "does not give" not in chart("echo 20000000 >sys/class/powercap/intel-rapl:0/energy_uj")
    row, = csv_file("chart.csv")
    assert float(row.pop("package_0_watts")) * int(row["time_ns"]) / 1e9 == pytest.approx(30, 0.01)
    assert dict(list(row.items())[8:]) == {
        "cpu_mhz": "2000", "coretemp_celsius": "55.5", "coretemp_2_celsius": "-5",
        "soc_celsius": "30", "_gpu_watts": "120.5"}
    shutil.rmtree("sys/class")
    assert "does not give its temperature, power" in chart("true")


@pytest.mark.parametrize("words, status, message", [
    (["--interval", "1ms"], 2, "at least 10ms"), (["--format", "cvs"], 2, "csv"),
    (["-q"], 2, "-o FILE"), (["-o", "no/such"], 1, "cannot write"),
    (["-q", "-o", "/dev/full", "--interval", "10ms"], 1, "No space left"),
    (["--", "no-such-program"], 127, "not found")])
def test_bad_options(words, status, message):
    assert_one_line(read("timechart", *words, status=status), message)
