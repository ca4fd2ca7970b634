"""The first inputs of each fuzz target: real runs, taken apart as shared/fuzzing.h describes."""

import os
import re
import shlex
import shutil
import struct
import subprocess
from collections import Counter
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parents[1] / "programs"
MARK = b"\xfe@@"
CHUNK_HEADER = struct.Struct("<18xH16xII52x")  # its kind, and the sizes of its payload and times
CHUNK_EVENTS = 1
CHUNK_KIND_OFFSET, JOURNAL_FRAME_SIZE = 18, 8
MODULE_ENTRIES = b"E\x03\0", b"E\x85\0"  # DEFINE_MODULE and SAMPLED_MODULE
FEW_ENTRIES, SHORT_STREAM = 5, 96
MPI_VARIABLES = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
                 "OMPI_MCA_rmaps_base_oversubscribe": "1"}

# The compiler and its words, the options of `collect`, and the command. Each run is a short one.
RUNS = {
    "pthread": ("cc every_pthread.c", "", "{}"),
    "locks": ("cc contention.c", "-g", "{} kinds"),
    "order": ("cc contention.c", "--threshold 1us", "{} order 12 21"),
    "deadlock": ("cc work.c", "", "timeout -s KILL 1 {} deadlock"),
    "fibers": ("cc fibers.c", "--call 'void qsort(void *, size_t, size_t, void *)'",
               "timeout -s KILL 1 {} is_killed"),
    "many": ("cc work.c", "", "{} short_threads 3"),
    "children": ("cc work.c", "", "env -i {0} burns {0} locks 3"),
    "paused": ("cc points.c", "--start-delay 1us --duration 1h", "{} pausing"),
    "no-files": ("cc hazards.c", "", "{} uses_every_descriptor"),
    "regions": ("cc points.c", "", "{} nested"),
    "files": ("cc os.c", "--trace os", "{} descriptors"),
    "heap": ("cc os.c", "--trace os -g", "{} heap"),
    "opencl": ("cc opencl.c -lOpenCL", "--trace opencl", "{} plain"),
    "mpi": ("mpicc mpi.c", "--trace mpi", "mpirun -n 3 {} everything"),
    "teams": ("cc openmp_constructs.c -fopenmp", "", "{} loops"),
    "tasks": ("cc openmp_constructs.c -fopenmp", "", "{} tasks"),
    "samples": ("cc split.c", "--sample -g --interval 10ms", "{} 20 threads"),
    "forks": ("cc split.c", "-e cpu-clock,page-faults:20 --trace none", "env {} 10 fork"),
}

TEXTS = {
    "typed": ['p2pfilter(sender(0) && !receiver(2:6:2)) # funcfilter(fg("MPI*") || start(1ms:))',
              "enum cl_error clFinish(ptr queue, out size bytes)", "CALLTAP_THRESHOLD=1.5ms"],
    "tracing": [(PROGRAMS.parents[1] / "samples/pdt_configuration.xml").read_text(),
                'typedef struct s *h; extern "C" long double f(h, const char s[], int (*)(int))'
                " __THROW; // a"],
}


def part(kind, contents):
    return MARK + kind.encode() + contents


def entry_parts(kind, data, frame_size=0):
    at = frame_size
    while at < len(data):
        end = at + 4 + struct.unpack_from("<H", data, at + 2)[0]
        yield part(kind, data[at:at + 2] + data[at + 4:end])
        at = end + frame_size


def chunk_parts(data, has_records):
    while data:
        kind, payload_size, times_size = CHUNK_HEADER.unpack_from(data)
        end = CHUNK_HEADER.size + payload_size
        unpacked = subprocess.run(["lz4", "-d"], input=data[CHUNK_HEADER.size:end], check=True,
                                  capture_output=True).stdout
        yield part("H", data[CHUNK_KIND_OFFSET:CHUNK_HEADER.size])
        if has_records and kind == CHUNK_EVENTS:
            yield part("T", unpacked[:times_size]) + part("R", unpacked[times_size:])
        else:
            yield from entry_parts("E", unpacked[times_size:])
        data = data[end:]


def sparse_parts(data):
    """Long stretches of zeros are left out, so that mutations fall on what is used."""
    for found in re.finditer(rb"[^\0](?:\0{0,63}[^\0])*\0{0,32}|\0\Z", data):
        yield part("B", struct.pack("<I", found.start()) + found[0])


def taken_apart(*paths):
    parts = []
    for path in paths:
        data = path.read_bytes()
        parts.append(part("F", path.name.encode()))
        if path.suffix == ".journal":
            parts += entry_parts("J", data, JOURNAL_FRAME_SIZE)
        elif path.suffix in (".trace", ".samples"):
            parts += chunk_parts(data, path.suffix == ".trace")
        else:
            parts += sparse_parts(data)
    return b"".join(parts)


def shortened(seed):
    """With only the first entries of each kind, and the first records. Small inputs run faster."""
    seen, kept = Counter(), []
    for contents in seed.split(MARK)[1:]:
        kind = contents[:3]
        seen[kind] += 1
        if kind[:1] in b"TR":
            kept.append(MARK + contents[:SHORT_STREAM])
        elif kind[:1] != b"E" or seen[kind] <= FEW_ENTRIES:
            kept.append(MARK + contents)
    return b"".join(kept)


def without_libraries(seed):
    """Reading their debug information for each input would take most of the time."""
    return MARK.join(contents for contents in seed.split(MARK)
                     if contents[:3] not in MODULE_ENTRIES or b".out" in contents)


def made_up_seeds():
    """What runs on one machine lack: several hosts, and the rare kinds of entry."""
    def entry(letter, kind, *fields):
        """A field is text, or a number under 128."""
        return part(letter, struct.pack("<H", kind) + b"".join(
            bytes([len(field)]) + field if isinstance(field, bytes) else bytes([field])
            for field in fields))

    def journal(host, *entries):
        return part("F", host + b".journal") + b"".join(
            entry("J", kind, 7, 1, time, time, time, *fields)
            for time, (kind, *fields) in enumerate(entries, 10))

    start, exit_, clock = 66, 69, 96
    yield "journal", (
        journal(b"head", (start, 1, b"srun", b"srun"), (clock, b"east", 9), (clock, b"east", 8),
                (exit_, 0)) +
        journal(b"east", (start, 1, b"task", b"task"), (clock, b"west", 5), (exit_, 0)) +
        journal(b"north", (start, 1, b"task", b"task"), (exit_, 0)))
    yield "journal", journal(b"head", *((kind, 1, b"a", b"b") for kind in range(64, 112)))
    yield "records", b"".join(entry("E", kind, 1, 1, 1, b"a", b"int f(int a)")
                              for kind in range(1, 64))


def record(build, name, directory):
    """Returns the runs: one that is whole, and one whose .live files were never flushed."""
    compiling, options, command = RUNS[name]
    compiler, source, *flags = compiling.split()
    program = directory / Path(source).with_suffix(".out")
    if not program.exists():
        subprocess.run([compiler, "-O1", "-g", "-D_GNU_SOURCE", "-pthread", PROGRAMS / source,
                        *flags, "-o", program], check=True)
    words = command.format(f"./{program.name}").split()
    how = {"cwd": directory, "stdout": subprocess.DEVNULL}
    environment = {**os.environ, **MPI_VARIABLES}
    subprocess.run([build / "bin/calltap", "collect", "-q", "-o", name, *shlex.split(options),
                    *words],
                   env=environment, **how)
    if "--sample" not in options and "-e " not in options:
        variables = subprocess.check_output(
            [build / "bin/calltap", "env", "-o", f"{name}-live", *shlex.split(options)],
            cwd=directory, text=True)
        subprocess.run(["sh", "-c", variables + 'exec "$@"', "sh", *words], env=environment, **how)
    return directory.glob(f"{name}*/calltap.control")


def seeds_of(run):
    """Pairs of a target and an input."""
    def files(*suffixes):
        return sorted(path for path in run.iterdir() if path.suffix in suffixes)

    for path in files(".trace", ".samples"):
        yield "chunks", path.read_bytes()
    for path in files(".trace"):
        yield "records", shortened(taken_apart(path))
    for path in files(".live"):
        yield "live", taken_apart(path)
    if files(".samples"):
        yield "samples", shortened(taken_apart(*files(".journal", ".samples")))
    yield "journal", taken_apart(*files(".control", ".journal"))
    if run.name.startswith("many"):
        yield "journal", shortened(taken_apart(*files(".journal", ".trace", ".live")))
    yield "translation", without_libraries(
        taken_apart(*files(".control", ".journal", ".trace", ".live", ".samples")))


def can_record(build, name):
    """A sample is built where the tools of its API are."""
    return name not in ("opencl", "mpi") or (build / "samples" / name).exists()


def write_seeds(build, corpus):
    """Gives each target a directory under `corpus`. The programs stay there, for their symbols."""
    directory = corpus / "programs"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    seeds = [(target, text.encode()) for target in TEXTS for text in TEXTS[target]]
    seeds += made_up_seeds()
    runs = {control.parent for name in RUNS if can_record(build, name)
            for control in record(build, name, directory)}
    for run in sorted(runs):
        seeds += seeds_of(run)
        shutil.rmtree(run)
    for number, (target, data) in enumerate(seeds):
        (corpus / target).mkdir(parents=True, exist_ok=True)
        (corpus / target / f"seed-{number}").write_bytes(data)
