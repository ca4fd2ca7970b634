"""Each export is read back by a reader that is not ours, and compared with the tables."""

import ast
import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from browser import Browser
from examples import AWKWARD, example
from harness import ROOT, assert_one_line, collect, need, query, read, run

KINDS = ["mpi", "opencl", "points"]
CALLS = "SELECT function, start_ns, duration_ns FROM events WHERE api != 'user'"
KERNELS = "SELECT kernel, start_ns, duration_ns FROM dispatches"
COMMANDS = "SELECT start_ns FROM dispatches UNION ALL SELECT start_ns FROM transfers"


def export(name, *words, **options):
    return read("export", "run", "--format", name, *words, **options)


def assert_slices(slices):
    """`slices` are (name, start, duration). A run of polls is longer than its time inside."""
    expected = [row for row in query(f"{CALLS} UNION ALL {KERNELS}") if row[0] != "MPI_Iprobe"]
    assert expected and not Counter(expected) - Counter(slices)
    for name, count, total in query("SELECT name, sum(count), sum(total_ns) FROM regions"
                                    " WHERE total_ns > 0 GROUP BY 1"):
        lengths = [length for other, _, length in slices if other == name]
        assert (len(lengths), sum(lengths)) == (count, pytest.approx(total, abs=count))


def message_matrix():
    rows = query("SELECT sender, receiver, count, bytes FROM messages")
    return {row[:2]: row[2:] for row in rows}


def matrix_of(messages):
    sizes = defaultdict(list)
    for sender, receiver, size in messages:
        sizes[sender, receiver].append(size)
    return {pair: (len(each), sum(each)) for pair, each in sizes.items()}


def series():
    return query("SELECT name, time_ns, value FROM series WHERE value IS NOT NULL ORDER BY 2")


# ---- Perfetto ----

def decoded_packets(path):
    """protoc's text form, as dictionaries of lists."""
    with open(path, "rb") as trace:
        text = run(need("protoc"), "-I", ROOT / "tests/helpers", "--decode=Trace", "perfetto.proto",
                   stdin=trace).stdout
    stack = [defaultdict(list)]
    for line in map(str.strip, text.splitlines()):
        name, _, value = line.partition(": ")
        assert not name[0].isdigit(), f"a field that the format does not have: {line}"
        if line == "}":
            stack.pop()
        elif not value:
            stack.append(defaultdict(list))
            stack[-2][line[:-2]].append(stack[-1])
        else:
            stack[-1][name].append(ast.literal_eval("b" + value).decode() if value[0] == '"' else
                                   value if value.isupper() else json.loads(value))
    return stack[0]["packet"]


class Perfetto:
    def __init__(self, *words):
        export("perfetto", "-o", "trace", *words)
        self.tracks, self.slices, self.values = {}, [], []
        self.flows, self.open, self.now = defaultdict(list), defaultdict(list), Counter()
        for packet in decoded_packets("trace"):
            if packet["flags"][0] & 1:
                self.interned = {}
            for interned in packet["interned"]:
                self.interned.update({(kind, entry["id"][0]): entry["text"][0]
                                      for kind in list(interned) for entry in interned[kind]})
            for track in packet["track"]:
                assert set(track["parent"]) <= set(self.tracks)
                self.tracks[track["uuid"][0]] = track
            for event in packet["event"]:
                self.add(event, event["track"][0], packet["timestamp"][0])
        assert not any(self.open.values())

    def add(self, event, track, time):
        assert track in self.tracks and time >= self.now[track]
        self.now[track] = time
        if event["type"] == ["COUNTER"]:
            assert self.tracks[track]["counter"]
            self.values.append((self.tracks[track]["name"][0], time, event["value"][0]))
        elif event["type"] == ["END"]:
            name, start = self.open[track].pop()
            self.slices.append((name, start, time - start))
        else:
            name = self.interned["name", event["name"][0]]
            facts = {self.interned["annotation", fact["name"][0]]:
                     fact["integer"][0] if fact["integer"] else
                     self.interned["text", fact["text"][0]] for fact in event["annotation"]}
            if event["type"] == ["BEGIN"]:
                self.open[track].append((name, time))
            for flow in event["flow"]:
                self.flows[flow].append({**facts, "name": name, "time": time, "track": track})


@pytest.mark.parametrize("kind", KINDS)
def test_perfetto_has_every_call_flow_and_value(request, kind):
    example(request, kind)
    trace = Perfetto()
    assert_slices(trace.slices)
    assert trace.values == series()
    assert {len(ends) for ends in trace.flows.values()} <= {2}
    flows = [sorted(ends, key=lambda end: end["name"] == "receive")
             for ends in trace.flows.values()]
    assert message_matrix() == matrix_of((end["sender"], start["receiver"], start["bytes"])
                                         for start, end in flows if start["name"] == "send")
    commands = [(start, end) for start, end in flows if start["name"] != "send"]
    assert sorted((end["time"],) for _, end in commands) == sorted(query(COMMANDS))
    for start, end in commands:
        assert start["name"].startswith("clEnqueue") and start["time"] <= end["time"]
        assert trace.tracks[end["track"]]["name"][0].startswith("queue ")
    assert {"mpi": message_matrix(), "opencl": commands, "points": trace.values}[kind]


def test_ranks_keep_their_pids(request):
    example(request, "mpi")
    pids = {process["name"][0].split(":")[0]: process["pid"][0]
            for track in Perfetto().tracks.values() for process in track["process"]}
    ranks = query("SELECT 'rank ' || rank, pid FROM ranks")
    assert len(ranks) == 3 and set(ranks) <= set(pids.items())


def test_a_time_filter_narrows_an_export(request):
    example(request, "points")
    starts = [row[0] for row in query("SELECT start_ns FROM events"
                                      " WHERE function = 'pthread_mutex_lock' ORDER BY 1")]
    slices = Perfetto("--time-filter", f"{starts[1] - 1}ns:{starts[3] - 1}ns").slices
    assert [start for name, start, _ in slices if name == "pthread_mutex_lock"] == starts[1:3]


# ---- Chrome ----

DEVTOOLS = "devtools://devtools/bundled/models/trace/trace.js"
PARSE = """import(location.href).then(async ({TraceModel}) => {
    const model = TraceModel.Model.createWithAllHandlers();
    await model.parse(JSON.parse(%s).traceEvents);
    const {Renderer, Flows} = model.parsedTrace().data ?? model.parsedTrace();
    const threads = [...Renderer.processes.values()].flatMap(({threads}) => [...threads.values()]);
    return {events: threads.flatMap(({entries}) => entries), flows: Flows.flows};
})"""


@pytest.fixture(scope="module")
def devtools():
    with Browser(need("chromium")) as browser:
        browser.load(DEVTOOLS)
        if not browser.value("import(location.href).then((module) => !!module.Handlers"
                             "?.ModelHandlers.Flows, () => false)"):
            pytest.skip("this Chromium has no trace parser that reads flows")
        yield lambda text: browser.value(PARSE % json.dumps(text))


def nanoseconds(event, key):
    return round(event[key] * 1000)


@pytest.mark.xdist_group("devtools")
@pytest.mark.parametrize("kind", KINDS)
def test_devtools_reads_every_call_and_flow(request, devtools, kind):
    example(request, kind)
    text = export("chrome").stdout
    parsed = devtools(text)
    assert_slices([(event["name"], nanoseconds(event, "ts"), nanoseconds(event, "dur"))
                   for event in parsed["events"] if event["ph"] == "X"])
    assert series() == [(event["name"], nanoseconds(event, "ts"), event["args"]["value"])
                        for event in json.loads(text)["traceEvents"] if event["ph"] == "C"]
    assert len(parsed["flows"]) == len(query(COMMANDS)) + sum(
        count for count, _ in message_matrix().values())
    assert all(one["name"].startswith("clEnqueue") or {one["name"], other["name"]} == {
        "send", "receive"} for one, other in parsed["flows"])


def test_names_stay_text(request):
    example(request, "names")
    names = {*AWKWARD, "not \\xff UTF-8"}
    assert {event["name"] for event in json.loads(export("chrome").stdout)["traceEvents"]} > names
    assert {name for name, _, _ in Perfetto().slices} >= names


# ---- OTF2 ----

def otf2_print(*flags):
    result = run(need("otf2-print"), "-Werror", *flags, "archive/traces.otf2")
    assert result.stderr == ""
    return result.stdout


def otf2_events():
    export("otf2", "-o", "archive")
    return [(kind, int(location), int(time), rest) for kind, location, time, rest in
            re.findall(r"^([A-Z_]+) +(\d+) +(\d+) *(.*)$", otf2_print(), re.MULTILINE)]


@pytest.mark.parametrize("kind", KINDS)
def test_otf2_has_every_call_and_value(request, kind):
    example(request, kind)
    events, stacks, slices = otf2_events(), defaultdict(list), []
    for event, location, time, rest in events:
        if event == "ENTER":
            stacks[location].append((rest, time))
        elif event == "LEAVE":
            region, start = stacks[location].pop()
            assert region == rest
            slices.append((re.search('"(.*)"', rest)[1], start, time - start))
    assert not any(stacks.values())
    assert_slices(slices)
    assert [(time, float(rest.split()[-1][:-1])) for event, _, time, rest in events
            if event == "METRIC"] == [row[1:] for row in series()]
    assert ("ACCELERATOR_STREAM" in otf2_print("-G")) == (kind == "opencl")


def test_otf2_has_the_messages_and_collectives_of_every_communicator(request):
    example(request, "mpi")
    events = otf2_events()
    ranks = {int(location): int(rank) for location, rank in
             re.findall(r'^LOCATION +(\d+) .*Group: "rank (\d)', otf2_print("-G"), re.MULTILINE)}
    ends, collectives = defaultdict(list), Counter()
    for event, location, _, rest in events:
        if event in ("MPI_SEND", "MPI_RECV"):
            peer, size = map(int, re.search(r"<(\d+)>\).*Length: (\d+)", rest).groups())
            pair = ranks[location], ranks[peer]
            ends[event].append((*(pair if event == "MPI_SEND" else pair[::-1]), size))
        elif event == "MPI_COLLECTIVE_END":
            operation, given, taken = re.search(
                r"Operation: (\w+).*Sent: (\d+), Received: (\d+)", rest).groups()
            collectives[ranks[location], operation, int(given), int(taken)] += 1
    assert matrix_of(ends["MPI_SEND"]) == matrix_of(ends["MPI_RECV"]) == message_matrix() != {}
    assert {(*key, count) for key, count in collectives.items()} == set(query(
        "SELECT rank, upper(replace(substr(function, 5), 'Iall', 'all')), sum(bytes_sent),"
        " sum(bytes_received), sum(count) FROM collectives WHERE function NOT LIKE '%comm\\_%'"
        " ESCAPE '\\' GROUP BY 1, 2"))


def test_otf2_replaces_an_archive_and_nothing_else(request):
    example(request, "mpi")
    export("otf2", "-o", "archive")
    Path("archive/notes").write_text("mine")
    export("otf2", "-o", "archive", "--filter", "funcfilter(tg(1))")
    assert len(list(Path("archive/traces").glob("*.evt"))) == len(
        re.findall("^LOCATION ", otf2_print("-G"), re.MULTILINE))
    assert sorted(path.name for path in Path("archive").iterdir()) == [
        "notes", "traces", "traces.def", "traces.otf2"]


# ---- CodeXL ----

def atp_lines(section):
    """Each thread has its id, its number of lines, and then the lines."""
    lines = section.strip().splitlines()
    while lines:
        count = int(lines[1])
        assert lines[0].isdigit() and len(lines) >= 2 + count
        yield from lines[2:2 + count]
        lines = lines[2 + count:]


def test_atp_has_each_call_twice_and_its_command(request):
    example(request, "opencl")
    header, calls, times = re.split("=====ocl (?:API Trace|Timestamp) Output=====",
                                    export("atp").stdout)
    assert header.startswith("TraceFileVersion=3.2\n")
    times = [line.split() for line in atp_lines(times)]
    assert [re.fullmatch(r"[^=]+ = (\w+) \( [^()]* \)", line)[1] for line in atp_lines(calls)] == [
        words[1] for words in times]
    assert Counter((words[1], int(words[2]), int(words[3]) - int(words[2]))
                   for words in times) == Counter(query(CALLS + " AND api = 'opencl'"))
    assert [(words[16], int(words[8]), int(words[9]) - int(words[8])) for words in times
            if {"CL_COMMAND_NDRANGE_KERNEL", "CL_COMMAND_TASK"} & set(words)] == query(
                KERNELS + " ORDER BY queued_ns") != []


# ---- All of them ----

@pytest.mark.parametrize("words, status, hint", [
    ([], 2, "--format"), (["--format", "vampir"], 2, "otf2"), (["--format", "otf2"], 2, "-o DIR"),
    (["-o", "a.atp"], 1, "no OpenCL"), (["--format", "chrome", "-o", "/dev/full"], 1, "No space"),
    (["-o", "nowhere/a.json"], 1, "nowhere"), (["-o", "/dev/null/a-otf2"], 1, "directory"),
    (["-o", "a-otf2", "--time-filter", "100:101"], 1, "no events")])
def test_a_refusal_is_one_line_and_leaves_no_file(request, scratch, words, status, hint):
    example(request, "points")
    assert_one_line(read("export", "run", *words, status=status), hint)
    assert [path.name for path in scratch.iterdir()] == ["run"]


def test_a_region_that_never_ended_lasts_to_the_end(build):
    collect(build("points.c"), "killed", status=None)
    doomed, = [event for event in json.loads(export("chrome").stdout)["traceEvents"]
               if event["name"] == "doomed"]
    assert doomed["args"]["ending"] == "not returned" and doomed["dur"] > 0


def test_a_damaged_run_is_exported_with_a_warning(work, scratch):
    collect(work, "locks", 20000)
    trace = next(scratch.glob("run/*.trace"))
    data = bytearray(trace.read_bytes())
    data[len(data) // 2] ^= 4
    trace.write_bytes(data)
    result = export("chrome")
    calls = [event for event in json.loads(result.stdout)["traceEvents"] if event["ph"] == "X"]
    assert "damaged" in result.stderr and 0 < len(calls) < 40000
    export("perfetto", "-o", "trace", "--strict", status=1)
