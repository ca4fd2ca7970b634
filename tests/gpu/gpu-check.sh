#!/bin/sh
# Checks calltap on each OpenCL device of this machine, and writes one report. `make gpu-check`
# packs it with calltap and workload.c. It needs only sh, coreutils and an OpenCL driver.
# shellcheck disable=SC2317 # the checks are called by name
set -u
all_checks='results times clocks transfers occupancy counters agent kill path cost'
seconds=280 longest_command=40

usage() {
    cat <<END
usage: gpu-check [-o REPORT] [-d DEVICE] [CHECK...]

Runs these checks, or those that you name, on each OpenCL device, within five minutes:
  $all_checks
-d keeps to one device, by its number in the report. The exit status is 0 if all passed,
1 if any failed or was not run, and 2 if nothing could be checked.
END
}

refuse() {
    printf 'gpu-check: %s\n' "$1" >&2
    exit 2
}

say() {
    printf '%s\n' "$*"
    printf '%s\n' "$*" >>"$report"
}

# ---- For the checks. Each sets `found`, and fails by its status. All else goes to the log. ----

failed() {
    found=$1
    return 1
}

skipped() {
    found=$1 verdict=skipped
    return 1
}

# limited STATUS COMMAND...: runs it, and leaves its output in `output`.
limited() {
    wanted=$1 left=$((deadline - $(date +%s)))
    shift
    [ "$left" -gt 0 ] || failed "the time ran out" || return
    [ "$left" -lt $longest_command ] || left=$longest_command
    printf '$ %s\n' "$*" >&2
    timeout -k 2 "$left" "$@" >"$work/output" </dev/null
    status=$?
    output=$(cat "$work/output")
    printf '%s\n' "$output" >&2
    [ $status != 124 ] || failed "a command had not ended after $left s" || return
    [ $status = "$wanted" ] || failed "a command ended with status $status, not $wanted"
}

# traced SCENARIO [OPTION...]: records it as `run`, and leaves what it printed in `own`.
traced() {
    scenario=$1
    shift
    limited 0 "$calltap" collect -q --force -o run "$@" "$workload" "$device" "$scenario" &&
        own=$output
}

# ask SQL: leaves the one value of its answer in `output`.
ask() {
    limited 0 "$calltap" report run --format csv --sql "$1" || return
    output=$(tail -n 1 "$work/output" | tr -d '\r"')
}

# expect COUNT WHAT SQL: the query must count that many.
expect() {
    ask "$3" || return
    [ "$output" = "$1" ] || failed "$output of $1 $2"
}

# rows_with FILE PATTERN: how many of its lines match.
rows_with() {
    count=0
    [ -f "$1" ] && while read -r line; do
        # shellcheck disable=SC2254
        case $line in $2) count=$((count + 1)) ;; esac
    done <"$1"
    echo $count
}

# ---- The checks ----

check_results() {
    limited 0 "$workload" "$device" results || failed "without calltap, $found" || return
    bare=$output
    case $bare in
    'wrong numbers: 0'*) ;;
    *) failed "the device computes wrong numbers without calltap" || return ;;
    esac
    for option in --trace=opencl,pthread --count=none --serialize; do
        traced results $option || return
        [ "$own" = "$bare" ] || failed "the program's output differs with $option" || return
        expect 1502 "launches are complete with $option" \
            "SELECT count(*) FROM dispatches WHERE status = 'CL_COMPLETE'" || return
    done
    found="the same bare and traced in three ways, with all 1,502 launches recorded"
}

check_times() {
    for option in --count=none ''; do
        traced times $option &&
            expect 40 "durations are those of the program's events" "
                WITH own (number, ns) AS (VALUES $own) SELECT count(*)
                FROM own JOIN dispatches d ON d.rowid = number AND duration_ns = ns" || return
    done
    found="40 durations are those of the program's own events, with counters and without"
}

# Two clocks that are read at different moments agree to no better than a few microseconds.
check_clocks() {
    traced times &&
        expect 40 "launches lie between their enqueue and the end of their clFinish" "
            WITH calls AS (SELECT function, start_ns, start_ns + duration_ns AS end_ns,
                row_number() OVER (PARTITION BY function ORDER BY start_ns) AS number
                FROM events WHERE function IN ('clEnqueueNDRangeKernel', 'clFinish'))
            SELECT count(*) FROM dispatches d
            JOIN calls e ON e.number = d.rowid AND e.function != 'clFinish'
            JOIN calls f ON f.number = d.rowid AND f.function = 'clFinish'
            WHERE queued_ns BETWEEN e.start_ns AND e.end_ns
            AND submit_ns BETWEEN queued_ns AND d.start_ns
            AND d.start_ns + d.duration_ns <= f.end_ns + 5000" &&
        found="each launch is queued in its call, then submitted, run, and over before clFinish is"
}

check_transfers() {
    traced transfers &&
        expect 6 "transfers have the program's own direction, bytes and duration" "
            WITH own (number, function, direction, bytes, duration_ns) AS (VALUES $own)
            SELECT count(*) FROM own JOIN transfers USING (function, direction, bytes, duration_ns)" &&
        found="a write, copy, fill, read, map and unmap have their direction, bytes and duration"
}

check_occupancy() {
    traced occupancy -O &&
        expect 2 "shapes have the driver's local memory and an occupancy" "
            WITH own (shape, local_mem_bytes) AS (VALUES $own)
            SELECT count(*) FROM own JOIN occupancy USING (shape, local_mem_bytes)
            WHERE occupancy_percent > 0 AND occupancy_percent <= 100" || return
    case $kind in NVIDIA-GPU | AMD-GPU)
        expect 2 "shapes have their registers" \
            "SELECT count(*) FROM occupancy WHERE registers > 0 AND active_waves <= max_waves" &&
            expect 1 "shapes with much local memory are limited by it" \
                "SELECT count(*) FROM occupancy WHERE shape = 2 AND limiter = 'local memory'" ||
            return
        ;;
    esac
    ask "SELECT group_concat(printf('%.0f%% with %d bytes of local memory%s', occupancy_percent,
        local_mem_bytes, ' and ' || registers || ' registers'), '; ') FROM occupancy" &&
        found=$output
}

# Only the launches with pauses between them have samples to themselves.
check_counters() {
    [ "$kind" = NVIDIA-GPU ] || skipped "calltap reads only NVIDIA's" || return
    traced counters --gpu-counters &&
        ask "SELECT coalesce(max(text), '') FROM notes WHERE text GLOB 'the*GPU*(*)'
            AND NOT EXISTS (SELECT * FROM gpu_counters) AND text NOT GLOB '*gaps*'" || return
    [ -z "$output" ] || skipped "cannot read $output" || return
    expect 60 "launches have counters" "SELECT count(*) FROM gpu_counters" &&
        expect 10 "copies read and wrote their bytes, within a tenth" "
            WITH own (bytes, units) AS (VALUES $own) SELECT count(*) FROM own, gpu_counters g
            WHERE g.rowid <= 30 AND kernel = 'copy' AND abs(dram_read_bytes - bytes) < bytes / 10
            AND abs(dram_write_bytes - bytes) < bytes / 10" &&
        expect 40 "launches kept as many SMs busy as they had groups" "
            WITH own (bytes, units) AS (VALUES $own) SELECT count(*)
            FROM own, gpu_counters g JOIN dispatches USING (kernel, start_ns) WHERE kernel = 'stir'
            AND abs(sm_active_percent - 100.0 * global_size / local_size / units) < 8" &&
        ask "SELECT printf('a copy of 512 MiB read %.0f and wrote %.0f MiB, at %.0f%% of the peak;'
            || ' each launch had its share of the SMs', avg(dram_read_bytes) / 1048576,
            avg(dram_write_bytes) / 1048576, avg(dram_peak_percent))
            FROM gpu_counters WHERE rowid <= 30 AND kernel = 'copy'" && found=$output
}

# leaves_files HOW [WORD...]: the words come before the program.
leaves_files() {
    how=$1
    shift
    rm -f workload*.csv workload*.occupancy
    limited 0 env HOME="$PWD" "$@" "$workload" "$device" results || return
    rows=$(rows_with workload.csv '[ems]*,{*},[0-9]*.[0-9]*,*')
    [ "$rows" = 1502 ] || failed "$rows of 1502 launches have a time in the CSV file, $how" || return
    rows=$(rows_with workload.occupancy '[0-9]*,*')
    [ "$rows" = 1502 ] || failed "$rows of 1502 launches are in the occupancy file, $how"
}

# Only AMD's drivers read CL_AGENT themselves.
check_agent() {
    profile=$tree/lib/calltap/libCLProfileAgent.so occupancy=$tree/lib/calltap/libCLOccupancyAgent.so
    # LD_PRELOAD cannot take a path with a space.
    ln -sf "$tree/lib/calltap" lib
    leaves_files "by LD_PRELOAD" LD_PRELOAD="$PWD/lib/${profile##*/}:$PWD/lib/${occupancy##*/}" &&
        leaves_files "under the launcher" CL_AGENT="$profile,$occupancy" \
            "$calltap" collect -q --force -o run || return
    found="CL_AGENT's two files have every launch, by LD_PRELOAD and under the launcher"
    [ "$kind" != AMD-GPU ] || {
        leaves_files "by the driver alone" CL_AGENT="$profile,$occupancy" &&
            found="$found, and by the driver alone"
    }
}

check_kill() {
    limited 137 "$calltap" collect -q --force -o run "$workload" "$device" killed &&
        expect 101 "launches are recorded" "SELECT count(*) FROM dispatches" &&
        expect 100 "launches that were waited for have their times" \
            "SELECT count(duration_ns) FROM dispatches WHERE rowid <= 100" &&
        found="after SIGKILL all 101 launches are there, and the 100 that had ended have times"
}

check_path() {
    limited 0 "$calltap" profile -q --force -o run "$workload" "$device" path && own=$output &&
        ask "SELECT printf('%.0f', 100.0 * total(path_ns) / $own) FROM path
            WHERE kind = 'kernel' AND name = 'stir'" || return
    share=$output
    found="it has $share% of the time of the kernel that the program waits for"
    [ "$share" -ge 85 ] && [ "$share" -le 105 ] || return
    limited 0 "$calltap" report run && printf '\n---- The summary of "path" on device %s\n%s\n' \
        "$device" "$output" >>"$work/details"
}

# Timings depend on what else the machine does, so a ratio over the aim is told, and is no failure.
check_cost() {
    : >costs
    for _ in 1 2 3; do
        limited 0 "$workload" "$device" launches_with_events && bare=$output &&
            traced launches --count=none && plain=$own && traced launches || return
        printf '(%s, %s, %s), ' "$bare" "$plain" "$own" >>costs
    done
    ask "WITH costs (bare, plain, counted) AS (VALUES $(cat costs) (NULL, NULL, NULL))
        SELECT printf('a launch takes %.2f times the %d ns of one with its own event (%.2f to %.2f'
            || ' in three rounds; the aim is 2) and %.2f times with --count none',
            1.0 * min(counted) / min(bare), min(bare), min(1.0 * counted / bare),
            max(1.0 * counted / bare), 1.0 * min(plain) / min(bare)) FROM costs" && found=$output
}

# ---- Running them ----

run_check() {
    found="" verdict="" name=$1
    if [ "$(date +%s)" -ge "$deadline" ]; then
        verdict='NOT RUN' found="the time ran out; try gpu-check -d $device $name"
    elif rm -rf run && "check_$name" 2>"$work/log"; then
        verdict=ok
    elif [ "$verdict" != skipped ]; then
        verdict=FAILED
        {
            printf '\n---- What "%s" did on device %s\n' "$name" "$device"
            tail -n 60 "$work/log" | cut -c 1-2000
            timeout 5 "$calltap" report run -t dispatches,gpu_counters,transfers,occupancy,path,processes --limit 8
        } >>"$work/details" 2>&1 </dev/null
    fi
    case $verdict in
    ok) passes=$((passes + 1)) ;;
    skipped) ;;
    *) failures=$((failures + 1)) ;;
    esac
    say "$(printf '  %-8s%-11s%s' "$verdict" "$name" "$found")"
}

is_checked() {
    [ "$kind" != simulator ] && [ "$kind" != unavailable ] && [ "${only:-$device}" = "$device" ]
}

# Each device gets an equal share of the time that is left.
check_devices() {
    waiting=0
    while read -r device kind _; do
        is_checked && waiting=$((waiting + 1))
    done <"$work/devices"
    while read -r device kind description; do
        say ""
        say "Device $device, $kind: $description"
        is_checked || { say "  left out" && continue; }
        deadline=$(($(date +%s) + (end - $(date +%s)) / waiting)) waiting=$((waiting - 1))
        for check in $checks; do
            run_check "$check"
        done
    done <"$work/devices"
}

report=calltap-gpu-check-$(date +%Y%m%d-%H%M%S).txt only=""
[ "${1-}" != --help ] || { usage && exit; }
while getopts ho:d: option; do
    case $option in
    o) report=$OPTARG ;;
    d) only=$OPTARG ;;
    h) usage && exit ;;
    *) usage >&2 && exit 2 ;;
    esac
done
shift $((OPTIND - 1))
for check; do
    case " $all_checks " in
    *" $check "*) ;;
    *) refuse "there is no check '$check' (choose from: $all_checks)" ;;
    esac
done
checks=${*:-$all_checks}
case $report in /*) ;; *) report=$PWD/$report ;; esac
tree=$(dirname "$(realpath "$0")")
calltap=$tree/bin/calltap workload=$tree/libexec/workload
for program in "$calltap" "$workload"; do
    [ -x "$program" ] || refuse "cannot run $program (unpack the whole archive of make gpu-check)"
done
[ ! -e "$report" ] || refuse "$report exists (name another file with -o)"
true >"$report" || refuse "cannot write the report (name another file with -o)"
work=$(mktemp -d) || refuse "cannot make a directory (set TMPDIR)"
work=$(realpath "$work")
cd "$work" || exit 2
trap 'cd / && rm -rf "$work"' EXIT
trap 'say "Interrupted."; exit 1' HUP INT TERM
unset CL_AGENT CALLTAP_OUTPUT CALLTAP_COUNT
end=$(($(date +%s) + seconds)) passes=0 failures=0

say "$("$calltap" --version 2>&1) on $(uname -srm), $(date -u +%Y-%m-%d)"
timeout -k 2 20 "$workload" list >"$work/devices" 2>"$work/details" </dev/null
timeout -k 2 20 "$calltap" info >"$work/info" 2>&1 </dev/null
check_devices
say ""
if [ $((passes + failures)) = 0 ]; then
    say "Nothing was checked: there is no ${only:+such }OpenCL device (is the driver installed, with libOpenCL.so.1?)"
else
    say "$passes passed and $failures did not, in $(($(date +%s) + seconds - end)) s."
fi
{ cat "$work/details" && printf '\n---- calltap info\n' && cat "$work/info"; } >>"$report"
printf 'The report is %s\n' "$report"
[ $((passes + failures)) != 0 ] || exit 2
[ $failures = 0 ]
