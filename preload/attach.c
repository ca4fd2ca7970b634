/* Giving a process its .trace and .live files, at its first traced call. */
#include "preload/modules.h"
#include "preload/runtime.h"
#include "preload/valgrind.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALIBRATION_CALLS 32
#define CALIBRATION_ROUNDS 4
#define RATE_MEASURED_NS 100000

/* What recording costs here: the time of CALIBRATION_CALLS calls, written to a spare buffer. */
static uint64_t calibrate(void)
{
    static uint8_t data[2 * CALIBRATION_CALLS * RECORD_TIMES_MAX];
    static struct record_history history;
    static struct live_buffer buffer;
    uint64_t best = UINT64_MAX;
    for (int round = 0; round < CALIBRATION_ROUNDS; round++) {
        uint64_t began = recorder_now();
        buffer = (struct live_buffer){.times_capacity = sizeof data / 2, .latest = began};
        for (uint64_t i = 0; i < CALIBRATION_CALLS; i++) {
            struct record record = {.site = 1, .start = recorder_now(), .values = &i, .count = 1};
            record.end = recorder_now();
            record_append(&buffer, data, &history, &record);
        }
        uint64_t took = recorder_now() - began;
        best = took < best ? took : best;
    }
    return best;
}

static uint64_t to_clock_units(uint64_t nanoseconds)
{
    if (!runtime.uses_tsc || nanoseconds == 0)
        return nanoseconds;
    const struct anchor *birth = &process.birth.when;
    struct anchor now = clock_anchor();
    while (now.monotonic_ns - birth->monotonic_ns < RATE_MEASURED_NS)
        now = clock_anchor();
    return (uint64_t)((double)nanoseconds * (double)(now.ticks - birth->ticks) /
                      (double)(now.monotonic_ns - birth->monotonic_ns));
}

static void define_process(void)
{
    char boot[40];
    struct entry entry;
    file_read_line("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    if (!definition_begin(&entry, DEFINE_PROCESS, PATH_MAX))
        return;
    entry_number(&entry, process.birth.pid);
    entry_number(&entry, process.birth.pid_namespace);
    entry_anchor(&entry, &process.birth.when);
    entry_number(&entry, (uint64_t)getppid());
    entry_text(&entry, runtime.host);
    entry_number(&entry, runtime.uses_tsc ? TRACE_CLOCK_TSC : TRACE_CLOCK_MONOTONIC);
    entry_text(&entry, boot);
    entry_number(&entry, namespace_id("/proc/self/ns/time"));
    entry_number(&entry, CALIBRATION_CALLS);
    entry_number(&entry, calibrate());
    entry_text(&entry, mapped_program_name());
    definition_end(&entry);
}

static void announce_files(void)
{
    static uint8_t memory[PATH_MAX + 1024];
    struct entry entry;
    struct journal_subject self = journal_self();
    journal_begin(&entry, memory, sizeof memory, JOURNAL_FILES, &self);
    entry_text(&entry, span_base_name(span_of(descriptor_path(FILE_TRACE))).data);
    entry_text(&entry, runtime.settings.buffer_directory ? descriptor_path(FILE_LIVE) : NULL);
    journal_write(&entry);
}

static int map_live(struct live_header **live)
{
    /* The lock lasts as long as the mapping, and tells others that a writer lives. */
    struct open_file file = descriptor_open(FILE_LIVE);
    int error = file.fd < 0 ? file.fd : file_reserve(file.fd, 0, LIVE_TALLIES_OFFSET + 1);
    if (!error) {
        syscall(SYS_flock, file.fd, LOCK_SH);
        *live = calltap_map(file.fd, 0, LIVE_SLOT_SIZE);
        error = *live ? 0 : -ENOMEM;
    }
    descriptor_close(file);
    if (error) {
        syscall(SYS_unlinkat, AT_FDCWD, descriptor_path(FILE_LIVE), 0);
        syscall(SYS_unlinkat, AT_FDCWD, descriptor_path(FILE_TRACE), 0);
        descriptors_after_fork();
    }
    return error;
}

static int attach_locked(void)
{
    struct live_header *live = NULL;
    if (runtime.epochs == 0) {
        syscall(SYS_madvise, &calltap_recorder, sizeof calltap_recorder, MADV_WIPEONFORK);
        runtime.uses_tsc = !runtime.settings.monotonic_clock && clock_choose() == TRACE_CLOCK_TSC;
    }
    process.under_valgrind = under_valgrind();
    if (process.under_valgrind)
        memory_adopt_libraries();
    calltap_recorder.control = process_control();
    calltap_recorder.uses_tsc = runtime.uses_tsc;
    uint64_t began = recorder_now();
    int error = descriptors_create();
    if (!error)
        error = map_live(&live);
    if (error)
        return error;
    *live = (struct live_header){
        .version = TRACE_VERSION,
        .birth_ns = process.birth.when.realtime_ns,
        .definitions = {.body_capacity = LIVE_DEFINITIONS_SIZE, .anchor = clock_anchor()},
    };
    process.live = live;
    process.threshold = to_clock_units(runtime.settings.threshold_ns);
    module_find(getauxval(AT_ENTRY), &process.program);
    define_process();
    __atomic_store_n(&live->magic, LIVE_MAGIC, __ATOMIC_RELEASE);
    announce_files();
    if (runtime.has_too_many_settings)
        calltap_note(
            "it had over 64 CALLTAP_ variables, or over 80 KiB of them; the rest were ignored");
    live->overhead = recorder_now() - began;
    __atomic_store_n(&calltap_recorder.epoch, ++runtime.epochs, __ATOMIC_RELEASE);
    return 0;
}

static void note_failure(int error)
{
    char text[160];
    if (error == process.attach_error)
        return;
    process.attach_error = error;
    for (int i = 0; i < CONTROL_UNFILED && !process.unfiled; i++) {
        struct unfiled_process *entry = &runtime.control->unfiled[i];
        if (__atomic_compare_exchange_n(&entry->birth_ns, &(uint64_t){0},
                                        process.birth.when.realtime_ns, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            process.unfiled = entry;
    }
    if (process.unfiled)
        process.unfiled->error = (uint64_t)-error;
    /* strerror may allocate. This came with glibc 2.32. */
    const char *(*describe)(int) = calltap_libc_symbol("strerrordesc_np");
    snprintf(text, sizeof text, "could not create its trace: %s",
             (describe ? describe : errno_name)(-error));
    calltap_note(text);
}

static void attach(void *unused)
{
    (void)unused;
    calltap_lock(&process.attach_lock);
    int error = calltap_recorder.epoch ? 0 : attach_locked();
    if (error) {
        process.attach_retry_ns = clock_ns(CLOCK_MONOTONIC_COARSE) + RETRY_NS;
        note_failure(error);
    }
    calltap_unlock(&process.attach_lock);
}

bool process_attach(void)
{
    if (LIKELY(__atomic_load_n(&calltap_recorder.epoch, __ATOMIC_ACQUIRE)))
        return true;
    if (clock_ns(CLOCK_MONOTONIC_COARSE) >= process.attach_retry_ns && process_is_own())
        calltap_section(attach, NULL);
    return __atomic_load_n(&calltap_recorder.epoch, __ATOMIC_ACQUIRE) != 0;
}
