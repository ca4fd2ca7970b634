#!/bin/sh
# run.sh BUILD SECONDS: seeds each fuzzer from runs of the samples, and runs it for that long.
set -eu
build=$1 seconds=$2
work=$build/fuzz/work
rm -rf "$work"
mkdir -p "$work"
cd "$work"
mkdir -p corpus/trace corpus/contents corpus/live corpus/journal corpus/typed corpus/tracing

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
for sample in "$build"/samples/threads "$build"/samples/opencl "$build"/samples/mpi; do
    [ -e "$sample" ] || continue
    name=$(basename "$sample")
    "$build/bin/calltap" collect -q --include 'cl*,MPI*,*join,*rwlock*' -o "$name" sh -c "$sample; true"
    cp "$name"/*.journal "corpus/journal/$name"
    for trace in "$name"/*.trace; do
        cp "$trace" corpus/trace/
        { cat "$trace" && head -c 8 /dev/zero; } >"corpus/contents/$(basename "$trace")"
    done
done
"$build/bin/calltap" collect -q --sample -g --interval 20ms -o sampled "$build/samples/threads"
{ cat sampled/*.samples && head -c 8 /dev/zero; } >corpus/contents/samples
LD_PRELOAD=$build/lib/calltap/libcalltap.so CALLTAP_OUTPUT=unfolded "$build/samples/threads"
cp unfolded/*.live corpus/live/
echo 'p2pfilter(sender(0) && !receiver(2:6:2)) # funcfilter(fg("MPI*") || start(1ms:))' \
    >corpus/typed/filter
echo 'enum cl_error clFinish(ptr queue, out size bytes)' >corpus/typed/prototype
echo 'CALLTAP_THRESHOLD=1.5ms' >corpus/typed/setting
cp "$build/share/calltap/pdt_configuration.xml" corpus/tracing/
echo 'typedef struct s *h; extern "C" long double f(h, const char s[], int (*)(int)) __THROW; // a' \
    >corpus/tracing/prototypes

for name in trace contents live journal typed tracing; do
    echo "Fuzzing $name for $seconds s"
    mkdir "in-$name"
    (cd "in-$name" && "$build/fuzz/tests/fuzz/$name" -max_total_time="$seconds" -timeout=10 \
        -malloc_limit_mb=256 -artifact_prefix="$work/$name-" "$work/corpus/$name") >"$name.log" 2>&1 || {
        tail -n 40 "$name.log"
        exit 1
    }
    tail -n 1 "$name.log"
done
