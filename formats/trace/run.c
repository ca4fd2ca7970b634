/* Finding the files of a run, and loading them. */
#include "common/files.h"
#include "common/hash.h"
#include "formats/trace/deletion.h"
#include "formats/trace/loading.h"
#include "formats/trace/samples.h"
#include "support/dictionary.h"
#include "support/messages.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#define PROCESS_FILE "*-[0-9]*-[0-9]*"

struct process *run_add_process(struct run *run, const char *host,
                                const struct journal_subject *birth)
{
    struct process *process = pool_adopt(&run->pool, allocate(sizeof *process));
    *process = (struct process){
        .host = host,
        .pid = birth->pid,
        .pid_namespace = birth->pid_namespace,
        .birth = birth->when,
        .ppid = UNKNOWN,
        .main_thread_cpu_ns = UNKNOWN,
        .main_thread_sleeps = UNKNOWN,
        .main_thread_preemptions = UNKNOWN,
        .reaped_ns = UNKNOWN,
        .rank = UNKNOWN,
        .job = UNKNOWN,
    };
    return *PUSH(run->processes) = process;
}

static const char *keep_valid(struct run *run, struct span span)
{
    struct text text = {0};
    text_add_valid(&text, span);
    return span.size ? pool_adopt(&run->pool, text_take(&text)) : NULL;
}

static struct span get_span(struct cursor *fields)
{
    struct bytes bytes = entry_get_bytes(fields);
    return (struct span){(const char *)bytes.data, bytes.size};
}

const char *run_get_text(struct run *run, struct cursor *fields)
{
    return keep_valid(run, get_span(fields));
}

const char *run_get_base_name(struct run *run, struct cursor *fields)
{
    return keep_valid(run, span_base_name(get_span(fields)));
}

const char *run_get_path(struct run *run, struct cursor *fields)
{
    struct span span = get_span(fields);
    return span.size ? pool_adopt(&run->pool, strndup(span.data, span.size)) : NULL;
}

static const char *PRINTF(2, 0)
    keep_formatted(struct run *run, const char *pattern, va_list arguments)
{
    struct text text = {0};
    text_vprintf(&text, pattern, arguments);
    const char *kept = keep_valid(run, (struct span){text.data, text.size});
    text_free(&text);
    return kept;
}

void run_add_note(struct run *run, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    *PUSH(run->notes) = keep_formatted(run, pattern, arguments);
    va_end(arguments);
}

void run_add_damage(struct run *run, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    *PUSH(run->damage) = keep_formatted(run, pattern, arguments);
    va_end(arguments);
}

void run_add_unreadable(struct run *run, const struct process *process, size_t chunks)
{
    run_add_damage(run, "%s: skipped %zu damaged chunks of calls", process->trace_path, chunks);
}

char *live_path_beside(const char *trace_path)
{
    return format("%.*s" LIVE_SUFFIX, (int)(strlen(trace_path) - strlen(TRACE_SUFFIX)), trace_path);
}

int run_refuse_version(const char *path, unsigned version)
{
    return fail("cannot read %s: it has format version %u, and this calltap reads up to version %u "
                "(use a newer calltap)",
                path, version, TRACE_VERSION);
}

int open_raw_file(const char *path, uint64_t *size)
{
    struct stat status;
    int fd = file_open(path, O_RDONLY);
    if (fd < 0)
        return fd;
    if (file_status(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
        close(fd);
        return -EINVAL;
    }
    *size = (uint64_t)status.st_size;
    return fd;
}

static bool is_process_file(const char *name)
{
    return fnmatch(PROCESS_FILE TRACE_SUFFIX, name, 0) == 0 ||
           fnmatch(PROCESS_FILE LIVE_SUFFIX, name, 0) == 0;
}

/* Others use these suffixes too, so the first bytes decide. An empty file is one of ours. */
bool run_is_raw_file(const char *directory, const char *name)
{
    bool journal = fnmatch("*" JOURNAL_SUFFIX, name, 0) == 0;
    if (!journal && !is_process_file(name))
        return span_matches_any(span_of(name), CONTROL_FILE "," SAMPLER_FILES);
    char *path OWNED = format("%s/%s", directory, name);
    uint32_t magic = 0;
    uint64_t size;
    int fd = open_raw_file(path, &size);
    bool readable = fd >= 0 && file_read_at(fd, &magic, sizeof magic, 0) >= 0;
    file_close(fd);
    if (journal)
        return (magic & 0xFFFFFF) == JOURNAL_MAGIC;
    return readable && (magic == 0 || magic == CHUNK_FRAME_MAGIC || magic == LIVE_MAGIC);
}

bool run_exists(const char *directory)
{
    DIR *listing = opendir(directory);
    bool found = false;
    for (struct dirent *file; listing && !found && (file = readdir(listing));)
        found = run_is_raw_file(directory, file->d_name);
    if (listing)
        closedir(listing);
    return found;
}

uint64_t run_fingerprint(const char *directory)
{
    if (run_was_deleted(directory))
        return deleted_fingerprint(directory);
    DIR *listing = opendir(directory);
    uint64_t sum = 0;
    for (struct dirent *file; listing && (file = readdir(listing));) {
        struct stat status;
        if (!span_matches_any(span_of(file->d_name),
                              "*" JOURNAL_SUFFIX ",*" TRACE_SUFFIX ",*" LIVE_SUFFIX
                              ",*" SAMPLES_SUFFIX "," CONTROL_FILE) ||
            fstatat(dirfd(listing), file->d_name, &status, 0) != 0)
            continue;
        uint64_t facts[] = {hash_text(file->d_name), (uint64_t)status.st_size,
                            (uint64_t)status.st_mtim.tv_sec, (uint64_t)status.st_mtim.tv_nsec};
        sum += hash_bytes(facts, sizeof facts);
    }
    if (listing)
        closedir(listing);
    return sum;
}

static int load_control(struct run *run)
{
    char *path OWNED = format("%s/" CONTROL_FILE, run->directory);
    uint64_t size;
    int fd = open_raw_file(path, &size);
    /* Older runs lack the last fields. */
    if (fd < 0 ||
        file_read_at(fd, &run->control, sizeof run->control, 0) <
            (ssize_t)offsetof(struct control, sought) ||
        run->control.magic != CONTROL_MAGIC)
        run->control = (struct control){0};
    file_close(fd);
    return run->control.version > TRACE_VERSION ? run_refuse_version(path, run->control.version)
                                                : 0;
}

/* Files that no journal told of: it was damaged or removed, or they are newer than our reading. */
static int load_unannounced(struct run *run, struct dictionary *loaded)
{
    struct dirent **files;
    int count = scandir(run->directory, &files, NULL, alphasort), result = 0;
    for (int i = 0; i < count; i++) {
        const char *name = files[i]->d_name;
        if (result == 0 && span_matches_any(span_of(name), "*" TRACE_SUFFIX ",*" LIVE_SUFFIX)) {
            int stem = (int)(strrchr(name, '.') - name);
            char *trace =
                pool_adopt(&run->pool, format("%s/%.*s" TRACE_SUFFIX, run->directory, stem, name));
            if (dictionary_find(loaded, span_of(trace)) == loaded->count)
                result = process_load(run, NULL, trace, NULL);
            dictionary_index(loaded, span_of(trace));
        }
        free(files[i]);
    }
    if (count >= 0)
        free(files);
    return result;
}

static int load_processes(struct run *run)
{
    struct dictionary loaded = {0};
    int result = 0;
    for (size_t i = 0; result == 0 && i < run->processes.count; i++) {
        struct process *process = run->processes.items[i];
        if (process->status == STATUS_UNKNOWN && !process->cancelled && process_is_alive(process))
            process->status = STATUS_RUNNING;
        if (!process->trace_path)
            continue;
        dictionary_index(&loaded, span_of(process->trace_path));
        result = process_load(run, process, process->trace_path, process->live_path);
    }
    if (result == 0)
        result = load_unannounced(run, &loaded);
    dictionary_clear(&loaded, NULL);
    return result;
}

/* What no row takes is still counted, for the run as a whole. */
static void add_unfiled_calls(struct run *run)
{
    for (const struct unfiled_process *unfiled = run->control.unfiled;
         unfiled < run->control.unfiled + CONTROL_UNFILED && unfiled->birth_ns; unfiled++) {
        struct process *found = NULL;
        EACH (process, run->processes)
            found = (*process)->birth.realtime_ns == unfiled->birth_ns ? *process : found;
        *(found ? &found->omitted[OMITTED_UNCOUNTED] : &run->control.unwritten_calls) +=
            unfiled->calls;
        if (found && !found->write_error)
            found->write_error = (int)unfiled->error;
    }
}

int run_open(struct run *run, const char *directory)
{
    *run = (struct run){.directory = directory};
    if (run_was_deleted(directory))
        return run_refuse_deleted(directory);
    if (load_control(run) || journals_load(run) || load_processes(run) || samples_load(run))
        return -1;
    timeline_build(run);
    samples_extend_run(run);
    add_unfiled_calls(run);
    run->was_paused = run->control.was_restricted || timeline_outlasts_window(run);
    return 0;
}

bool run_is_running(const char *directory)
{
    struct run run = {.directory = directory};
    bool running = false;
    journals_load(&run);
    EACH (row, run.processes) {
        const struct process *process = *row;
        /* One that is in the middle of exec has no row yet. */
        running |= process_is_in_sight(process) ? process_is_alive(process)
                                                : process->status == STATUS_UNKNOWN;
    }
    /* The program may be about to start. */
    running |= run.processes.count == 0;
    run_close(&run);
    return running;
}

static void process_free(struct process *process)
{
    text_free(&process->note);
    text_free(&process->snapshot);
    EACH (set, process->constant_sets)
        map_clear(&(*set)->by_value, NULL);
    EACH (module, process->modules)
        free(*module ? (*module)->changes.items : NULL);
    map_clear(&process->managed_stacks, NULL);
    map_clear(&process->blobs, NULL);
    map_clear(&process->threads, NULL);
    map_clear(&process->threads_by_tid, NULL);
    map_clear(&process->threads_by_handle, NULL);
    map_clear(&process->communicators, NULL);
    void *vectors[] = {
        process->communicator_list.items, process->counters.items,      process->chunks.items,
        process->functions.items,         process->modules.items,       process->sites.items,
        process->thread_list.items,       process->constant_sets.items, process->tallies.items,
        process->pending.items,           process->held.items,          process->unseen.items};
    for (size_t i = 0; i < LENGTH(vectors); i++)
        free(vectors[i]);
}

void run_close(struct run *run)
{
    run->processes.count += run->discarded;
    EACH (process, run->processes)
        process_free(*process);
    samples_close(run);
    free(run->processes.items);
    free(run->launches.items);
    free(run->unmeasured.items);
    free(run->losses.items);
    hosts_free(&run->hosts);
    free(run->notes.items);
    free(run->damage.items);
    pool_free(&run->pool);
    *run = (struct run){0};
}

static bool was_loaded(const struct module *module, uint64_t time)
{
    size_t past = 0, future = module->changes.count;
    while (past < future) {
        size_t middle = past + (future - past) / 2;
        uint64_t change = module->changes.items[middle];
        if (change == 0 || (int64_t)(time - change) >= 0)
            past = middle + 1;
        else
            future = middle;
    }
    return module->changes.count == 0 || past % 2 == 1;
}

const struct module *process_module_at(const struct process *process, uint64_t address,
                                       uint64_t time)
{
    EACH (module, process->modules)
        if (*module && address >= (*module)->start && address < (*module)->end &&
            was_loaded(*module, time))
            return *module;
    return NULL;
}

int function_parameter(const struct function *function, const char *name)
{
    for (unsigned i = 0; i < function->prototype.count; i++)
        if (span_is(function->prototype.parameters[i].name, name))
            return (int)i;
    return -1;
}
