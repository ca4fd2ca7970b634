/* Reading .samples files. It trusts nothing in them. */
#include "formats/trace/samples.h"

#include "common/files.h"
#include "formats/trace/chunk.h"
#include "formats/trace/loading.h"
#include "support/messages.h"

#include <dirent.h>
#include <errno.h>

struct unpacked {
    uint8_t packed[CHUNK_HEADER_MAX + CHUNK_PAYLOAD_MAX];
    uint8_t times[CHUNK_BLOCK_MAX], body[CHUNK_BLOCK_MAX];
};

static bool unpack(struct unpacked *memory, int fd, const struct chunk *chunk,
                   struct cursor *entries)
{
    struct chunk_header header;
    if (chunk->size > sizeof memory->packed ||
        file_read_at(fd, memory->packed, chunk->size, chunk->offset) != chunk->size)
        return false;
    int size = chunk_parse_header(memory->packed, chunk->size, &header);
    if (size < 0 || (size_t)size + header.payload_size > chunk->size ||
        chunk_decode(&header, memory->packed + size, memory->times, memory->body))
        return false;
    *entries = (struct cursor){.at = memory->body, .end = memory->body + header.body_size};
    return true;
}

/* ---- Definitions ---- */

/* The next field is the id of a new item. */
static void *define(struct run *run, struct map *items, struct cursor *fields, size_t size)
{
    void *item = pool_adopt(&run->pool, allocate(size));
    map_set(items, varint_get(fields), item);
    return item;
}

static const char *get_name(struct run *run, struct cursor *fields)
{
    const char *name = run_get_text(run, fields);
    return name ? name : "?";
}

static void read_source(struct run *run, struct sample_file *file, struct cursor *fields)
{
    file->host = run_get_text(run, fields);
    file->pid_namespace = varint_get(fields);
    file->has_stacks = varint_get(fields);
    file->attached = varint_get(fields);
    file->by_default = fields->at < fields->end && varint_get(fields);
}

static void read_event(struct run *run, struct sample_file *file, struct cursor *fields)
{
    struct sampled_event *event = define(run, &file->events, fields, sizeof *event);
    event->name = get_name(run, fields);
    event->period = varint_get(fields);
    event->is_clock = varint_get(fields) && event->period <= UINT32_MAX;
    event->lacks_kernel = varint_get(fields);
}

static void read_counter(struct run *run, struct sample_file *file, struct cursor *fields)
{
    struct sampled_counter *counter = define(run, &file->counters, fields, sizeof *counter);
    counter->name = get_name(run, fields);
    counter->from_birth = varint_get(fields);
}

static void read_process(struct run *run, struct sample_file *file, struct cursor *fields)
{
    struct sampled_process *process = define(run, &file->processes, fields, sizeof *process);
    process->origin = (enum sampled_origin)(varint_get(fields) & 0xFF);
    process->pid = varint_get(fields);
    process->ppid = varint_get(fields);
    process->inner_pid = varint_get(fields);
    process->inner_namespace = varint_get(fields);
    process->parent = map_get(&file->processes, varint_get(fields));
    process->start = entry_get_anchor(fields);
    process->program = run_get_base_name(run, fields);
    process->command = run_get_command(run, fields);
    *PUSH(file->process_list) = process;
}

static void read_process_end(struct sample_file *file, struct cursor *fields)
{
    struct sampled_process *process = map_get(&file->processes, varint_get(fields));
    if (process) {
        process->ended_by_exec = varint_get(fields);
        process->end = entry_get_anchor(fields);
    }
}

static void read_program(struct run *run, struct sample_file *file, struct cursor *fields)
{
    struct sampled_process *process = map_get(&file->processes, varint_get(fields));
    if (process)
        process->program = run_get_base_name(run, fields);
}

static void read_thread(struct run *run, struct sample_file *file, struct cursor *fields)
{
    struct sampled_process *process = map_get(&file->processes, varint_get(fields));
    if (!process)
        return;
    struct thread *thread = PUSH(process->threads);
    thread->tid = (uint32_t)varint_get(fields);
    thread->start = varint_get(fields);
    thread->end = varint_get(fields);
    thread->name = run_get_text(run, fields);
    thread->cpu_ns = UNKNOWN;
}

static void read_module(struct run *run, struct sample_file *file, struct cursor *fields)
{
    struct sampled_module *module = define(run, &file->modules, fields, sizeof *module);
    module->kind = (enum module_kind)(varint_get(fields) & 0xFF);
    struct bytes id = entry_get_bytes(fields);
    module->module.build_id = (struct bytes){
        pool_adopt(&run->pool, memcpy(allocate(id.size + 1), id.data, id.size)), id.size};
    const char *path = run_get_path(run, fields);
    module->module.path = path ? path : "?";
    if (module->kind != MODULE_MANAGED)
        return;
    const uint64_t language = varint_get(fields);
    module->kind = language < LANGUAGE_COUNT ? MODULE_MANAGED : MODULE_UNREADABLE;
    module->language = (enum language)(language % LANGUAGE_COUNT);
    module->function = get_name(run, fields);
    module->module.path = path ? path : "";
}

static void read_copy(struct run *run, struct sample_file *file, struct cursor *fields)
{
    struct sampled_module *module = map_get(&file->modules, varint_get(fields));
    const char *name = run_get_path(run, fields);
    if (module && (!name || !*name))
        module->module.copy = "";
    else if (module && !strchr(name, '/'))
        module->module.copy = pool_adopt(&run->pool, format("%s/%s", run->directory, name));
}

static void read_loss(struct sample_file *file, struct cursor *fields)
{
    uint64_t why = varint_get(fields);
    if (why < LOSS_COUNT)
        file->losses[why] += varint_get(fields);
}

static void read_unmeasured(struct run *run, const struct sample_file *file, struct cursor *fields)
{
    struct unmeasured *missing = PUSH(run->unmeasured);
    missing->event = get_name(run, fields);
    missing->requested = varint_get(fields);
    missing->reason = get_name(run, fields);
    missing->gpu = file->gpu.uuid;
}

static void read_gpu(struct run *run, struct sample_file *file, struct cursor *fields)
{
    file->gpu.uuid = get_name(run, fields);
    file->gpu.name = get_name(run, fields);
    file->gpu.peak_bytes_per_second = varint_get(fields);
}

static void read_definition(struct run *run, struct sample_file *file, unsigned kind,
                            struct cursor *fields)
{
    switch (kind) {
    case SAMPLED_SOURCE:
        read_source(run, file, fields);
        break;
    case SAMPLED_EVENT:
        read_event(run, file, fields);
        break;
    case SAMPLED_COUNTER:
        read_counter(run, file, fields);
        break;
    case SAMPLED_PROCESS:
        read_process(run, file, fields);
        break;
    case SAMPLED_PROCESS_END:
        read_process_end(file, fields);
        break;
    case SAMPLED_THREAD:
        read_thread(run, file, fields);
        break;
    case SAMPLED_PROGRAM:
        read_program(run, file, fields);
        break;
    case SAMPLED_MODULE:
        read_module(run, file, fields);
        break;
    case SAMPLED_COPY:
        read_copy(run, file, fields);
        break;
    case SAMPLED_LOSS:
        read_loss(file, fields);
        break;
    case SAMPLED_UNMEASURED:
        read_unmeasured(run, file, fields);
        break;
    case SAMPLED_SWITCHES:
        file->has_switches = true;
        break;
    case SAMPLED_GPU:
        read_gpu(run, file, fields);
        break;
    case SAMPLED_FINISH:
        file->end = entry_get_anchor(fields);
        break;
    default:
        break;
    }
}

/* Reads the definitions, and keeps the other chunks. Returns how many are missing or unreadable. */
static uint64_t take_chunks(struct run *run, struct sample_file *file, int fd,
                            const chunk_vector *chunks)
{
    struct unpacked *memory OWNED = allocate(sizeof *memory);
    uint64_t expected[2] = {0}, missing = 0;
    EACH (chunk, *chunks) {
        struct cursor entries = {0}, fields;
        bool defines = chunk->stream == STREAM_DEFINITIONS;
        if (chunk->sequence < expected[defines])
            continue;
        missing += chunk->sequence - expected[defines];
        expected[defines] = chunk->sequence + 1ULL;
        if (!defines)
            *PUSH(file->chunks) = *chunk;
        else if (!unpack(memory, fd, chunk, &entries))
            missing++;
        for (unsigned kind; entry_next(&entries, &kind, &fields);)
            read_definition(run, file, kind, &fields);
    }
    return missing;
}

static int load_file(struct run *run, const char *name)
{
    struct sample_file *file = pool_adopt(&run->pool, allocate(sizeof *file));
    struct chunk_list list = {0};
    uint64_t size;
    file->path = pool_adopt(&run->pool, format("%s/%s", run->directory, name));
    int fd = open_raw_file(file->path, &size);
    if (fd < 0) {
        run_add_damage(run, "%s: %s", file->path, strerror(-fd));
        return 0;
    }
    enum lock_state lock = file_lock_state(file->path);
    chunks_scan(&list, fd, NULL, size);
    uint64_t missing = list.newer_version ? 0 : take_chunks(run, file, fd, &list.chunks);
    if (file->gpu.uuid)
        *PUSH(run->gpu_files) = file;
    else
        *PUSH(run->sample_files) = file;
    file->has_writer =
        lock == FILE_LOCKED || (lock == FILE_LOCK_UNKNOWN && !file->end.realtime_ns &&
                                run_find_launchers(run) != LAUNCHERS_GONE);
    file->last_seen_ns =
        file->end.realtime_ns ? file->end.realtime_ns : list.last_anchor.realtime_ns;
    free(list.chunks.items);
    file_close(fd);
    if (list.newer_version)
        return run_refuse_version(file->path, list.newer_version);
    if (missing || list.skipped_bytes)
        run_add_damage(run, "%s: skipped %llu damaged bytes; %llu chunks are missing or unreadable",
                       file->path, (unsigned long long)list.skipped_bytes,
                       (unsigned long long)missing);
    else if (!file->end.realtime_ns && !file->has_writer)
        run_add_damage(run,
                       "%s: cut short, or its launcher was killed, so later samples are missing",
                       file->path);
    if (file->host && !file->gpu.uuid)
        samples_find_rows(run, file);
    return 0;
}

static int is_samples(const struct dirent *file)
{
    return span_matches_any(span_of(file->d_name), "*-*" SAMPLES_SUFFIX);
}

/* A GPU has one reader, so it refuses a host's other launchers. That is no loss. */
static void forget_refusals(struct run *run)
{
    size_t kept = 0;
    EACH (missing, run->unmeasured) {
        bool was_refused = false, was_read = false;
        EACH (file, run->gpu_files)
            if (missing->gpu && strcmp((*file)->gpu.uuid, missing->gpu) == 0) {
                was_refused |= (*file)->gpu.uuid == missing->gpu && (*file)->chunks.count == 0;
                was_read |= (*file)->chunks.count > 0;
            }
        if (!was_refused || !was_read)
            run->unmeasured.items[kept++] = *missing;
    }
    run->unmeasured.count = kept;
}

int samples_load(struct run *run)
{
    struct dirent **files;
    int count = scandir(run->directory, &files, is_samples, alphasort), result = 0;
    for (int i = 0; i < count; i++) {
        if (result == 0)
            result = load_file(run, files[i]->d_name);
        free(files[i]);
    }
    if (count >= 0)
        free(files);
    forget_refusals(run);
    return result;
}

bool run_is_sampled_by_default(const struct run *run)
{
    EACH (file, run->sample_files)
        if (!(*file)->by_default)
            return false;
    return run->sample_files.count > 0;
}

static void close_file(struct sample_file *file)
{
    map_clear(&file->events, NULL);
    map_clear(&file->counters, NULL);
    map_clear(&file->modules, NULL);
    map_clear(&file->processes, NULL);
    EACH (process, file->process_list)
        free((*process)->threads.items);
    free(file->process_list.items);
    free(file->chunks.items);
}

void samples_close(struct run *run)
{
    EACH (file, run->sample_files)
        close_file(*file);
    EACH (file, run->gpu_files)
        close_file(*file);
    free(run->sample_files.items);
    free(run->gpu_files.items);
}

/* ---- Samples and readings ---- */

struct sample_walk {
    const struct sample_file *file;
    const struct sample_visitor *visitor;
    struct map frames;
    struct sampled_frame unknown; /* stands for those that were in a damaged chunk */
    uint64_t time_ns;
    size_t next_chunk, unreadable;
};

static struct sampled_frame *frame_of(struct sample_walk *walk, uint64_t id)
{
    struct sampled_frame *frame = map_get(&walk->frames, id);
    return frame || !id ? frame : &walk->unknown;
}

static void read_frame(struct sample_walk *walk, struct cursor *fields)
{
    uint64_t id = varint_get(fields);
    struct sampled_frame frame = {.caller = frame_of(walk, varint_get(fields))};
    frame.module = map_get(&walk->file->modules, varint_get(fields));
    frame.address = varint_get(fields);
    frame.depth = frame.caller ? frame.caller->depth + 1 : 0;
    frame.has_managed = (frame.module && frame.module->kind == MODULE_MANAGED) ||
                        (frame.caller && frame.caller->has_managed);
    if (frame.depth < MAX_STACK_DEPTH && !map_get(&walk->frames, id))
        map_set(&walk->frames, id, memcpy(allocate(sizeof frame), &frame, sizeof frame));
}

/* Reads the time and the process that samples and readings start with. NULL for one with no row. */
static const struct process *read_subject(struct sample_walk *walk, struct cursor *fields,
                                          int64_t *time_ns)
{
    walk->time_ns += unzigzag(varint_get(fields));
    const struct sampled_process *process = map_get(&walk->file->processes, varint_get(fields));
    if (!process || !process->row)
        return NULL;
    *time_ns = sampled_time_ns(process, walk->time_ns);
    return process->row;
}

static void read_sample(struct sample_walk *walk, struct cursor *fields)
{
    struct sample sample = {.file = walk->file};
    sample.process = read_subject(walk, fields, &sample.time_ns);
    sample.tid = (uint32_t)varint_get(fields);
    sample.event = map_get(&walk->file->events, varint_get(fields));
    sample.frame = frame_of(walk, varint_get(fields));
    if (sample.process && sample.event && sample.frame && walk->visitor->sample)
        walk->visitor->sample(walk->visitor->context, &sample);
}

static void read_reading(struct sample_walk *walk, struct cursor *fields)
{
    struct counter_reading reading = {0};
    reading.process = read_subject(walk, fields, &reading.time_ns);
    reading.counter = map_get(&walk->file->counters, varint_get(fields));
    reading.value = varint_get(fields);
    reading.enabled_ns = varint_get(fields);
    reading.running_ns = varint_get(fields);
    reading.counts = varint_get(fields);
    if (reading.process && reading.counter && walk->visitor->reading)
        walk->visitor->reading(walk->visitor->context, &reading);
}

static void read_off_cpu(struct sample_walk *walk, struct cursor *fields)
{
    struct off_cpu off_cpu = {0};
    off_cpu.process = read_subject(walk, fields, &off_cpu.end_ns);
    off_cpu.tid = (uint32_t)varint_get(fields);
    uint64_t length = varint_get(fields);
    off_cpu.preempted = length & 1;
    off_cpu.start_ns = off_cpu.end_ns - (int64_t)(length >> 1);
    if (off_cpu.process && length >> 1 < (uint64_t)MAX_TIME_NS && walk->visitor->off_cpu)
        walk->visitor->off_cpu(walk->visitor->context, &off_cpu);
}

static void read_gpu_sample(struct sample_walk *walk, struct cursor *fields)
{
    struct gpu_sample sample = {.end_ns = walk->time_ns += unzigzag(varint_get(fields))};
    sample.duration_ns = varint_get(fields);
    sample.active_ns = varint_get(fields);
    sample.read_bytes = varint_get(fields);
    sample.written_bytes = varint_get(fields);
    if (sample.end_ns < (uint64_t)MAX_TIME_NS && sample.duration_ns <= sample.end_ns &&
        walk->visitor->gpu_sample)
        walk->visitor->gpu_sample(walk->visitor->context, &sample);
}

struct sample_walk *samples_begin(const struct sample_file *file)
{
    struct sample_walk *walk = allocate(sizeof *walk);
    walk->file = file;
    return walk;
}

bool samples_step(struct sample_walk *walk, const struct sample_visitor *visitor)
{
    if (walk->next_chunk == walk->file->chunks.count)
        return false;
    struct unpacked *memory OWNED = must(malloc(sizeof *memory));
    struct cursor entries = {0}, fields;
    int fd = open_raw_file(walk->file->path, &(uint64_t){0});
    walk->unreadable +=
        !unpack(memory, fd, &walk->file->chunks.items[walk->next_chunk++], &entries);
    file_close(fd);
    walk->visitor = visitor;
    walk->time_ns = 0;
    for (unsigned kind; entry_next(&entries, &kind, &fields);) {
        if (kind == SAMPLED_FRAME && visitor->sample)
            read_frame(walk, &fields);
        else if (kind == SAMPLED_SAMPLE)
            read_sample(walk, &fields);
        else if (kind == SAMPLED_READING)
            read_reading(walk, &fields);
        else if (kind == SAMPLED_OFF_CPU)
            read_off_cpu(walk, &fields);
        else if (kind == SAMPLED_GPU_SAMPLE)
            read_gpu_sample(walk, &fields);
    }
    return true;
}

size_t samples_end(struct sample_walk *walk)
{
    size_t unreadable = walk->unreadable;
    map_clear(&walk->frames, free);
    free(walk);
    return unreadable;
}

size_t samples_walk(const struct sample_file *file, const struct sample_visitor *visitor)
{
    struct sample_walk *walk = samples_begin(file);
    while (samples_step(walk, visitor))
        progress_update(walk->next_chunk, file->chunks.count);
    return samples_end(walk);
}
