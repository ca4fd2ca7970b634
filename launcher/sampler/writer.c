#include "launcher/sampler/writer.h"

#include "common/clock.h"
#include "common/files.h"
#include "formats/trace/chunk.h"
#include "support/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define LARGEST_DEFINITION 24576
#define LARGEST_RECORD 128

/* Past this, frames are defined afresh, so that the launcher's memory is bounded. */
#define MAX_REMEMBERED_FRAMES (1 << 20)

struct entry_stream {
    uint32_t id, sequence;
    size_t size;
    struct entry open; /* its `start` is NULL when there is none */
    uint8_t bytes[CHUNK_BLOCK_MAX];
};

struct writer {
    char *run, *name;
    int fd, error;
    uint64_t size, max_size;
    uint32_t modules, processes, frames; /* the last ids */
    struct map location_ids;             /* a map by address for each module; the values are ids */
    uint32_t locations;
    struct map frame_ids;  /* by the caller's id and the location's */
    uint64_t last_time_ns; /* in the chunk being filled */
    uint64_t unflushed, unwritten;
    uint64_t losses[LOSS_COUNT];
    struct entry_stream definitions, records;
    struct chunk_encoder encoder;
};

struct writer *writer_open(const char *run, uint64_t max_size)
{
    char host[HOST_NAME_SIZE];
    struct writer *writer = allocate(sizeof *writer);
    host_name(host);
    writer->fd = -EEXIST;
    /* Launchers in pid namespaces of their own may have the same pid. */
    for (int attempt = 0; writer->fd == -EEXIST; attempt++) {
        free(writer->name);
        writer->name = format("%s-%d-%d" SAMPLES_SUFFIX, host, getpid(), attempt);
        char *path OWNED = format("%s/%s", run, writer->name);
        writer->fd = file_open_private(path, O_RDWR | O_APPEND | O_CREAT | O_EXCL);
    }
    if (writer->fd < 0) {
        say("cannot create %s/%s: %s, so nothing is sampled", run, writer->name,
            strerror(-writer->fd));
        free(writer->name);
        free(writer);
        return NULL;
    }
    /* The lock tells readers that more may come. NFS grants it only to one that can read. */
    flock(writer->fd, LOCK_SH);
    writer->run = format("%s", run);
    writer->max_size = max_size;
    writer->definitions.id = STREAM_DEFINITIONS;
    return writer;
}

const char *writer_run(const struct writer *writer)
{
    return writer->run;
}

static void complete_entry(struct entry_stream *stream)
{
    if (stream->open.start)
        stream->size += entry_end(&stream->open);
    stream->open.start = NULL;
}

static void write_chunk(struct writer *writer, struct entry_stream *stream)
{
    complete_entry(stream);
    if (stream->size > 0 && !writer->error) {
        struct chunk_header header = {
            .kind = stream->id == STREAM_DEFINITIONS ? CHUNK_DEFINITIONS : CHUNK_EVENTS,
            .stream = stream->id,
            .sequence = stream->sequence++,
            .categories = CATEGORY_CPU,
            .body_size = (uint32_t)stream->size,
            .anchor = clock_anchor(),
        };
        size_t size = chunk_encode(&writer->encoder, header, NULL, stream->bytes);
        writer->error = -file_append(writer->fd, writer->size, writer->encoder.output, size);
        writer->size += size;
    }
    stream->size = 0;
}

static void write_chunks(struct writer *writer)
{
    write_chunk(writer, &writer->definitions);
    write_chunk(writer, &writer->records);
    writer->unwritten += writer->error ? writer->unflushed : 0;
    writer->unflushed = writer->last_time_ns = 0;
}

static struct entry *begin(struct writer *writer, struct entry_stream *stream,
                           enum sampled_kind kind, size_t room)
{
    complete_entry(stream);
    if (stream->size + room > sizeof stream->bytes)
        write_chunks(writer);
    entry_begin(&stream->open, stream->bytes + stream->size, room, (enum entry_kind)kind);
    return &stream->open;
}

struct entry *writer_define(struct writer *writer, enum sampled_kind kind)
{
    return begin(writer, &writer->definitions, kind, LARGEST_DEFINITION);
}

static void add_numbers(struct entry *entry, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        entry_number(entry, numbers[i]);
}

#define ADD_NUMBERS(entry, ...) \
    add_numbers(entry, (const uint64_t[]){__VA_ARGS__}, LENGTH(((const uint64_t[]){__VA_ARGS__})))

uint32_t writer_module(struct writer *writer, enum module_kind kind, struct bytes build_id,
                       const char *path)
{
    struct entry *entry = writer_define(writer, SAMPLED_MODULE);
    ADD_NUMBERS(entry, writer->modules + 1, kind);
    entry_bytes(entry, build_id.data, build_id.size);
    entry_text(entry, path);
    return ++writer->modules;
}

uint32_t writer_managed_function(struct writer *writer, enum language language,
                                 const char *function, const char *file)
{
    const uint32_t id = writer_module(writer, MODULE_MANAGED, (struct bytes){0}, file);
    entry_number(&writer->definitions.open, language);
    entry_text(&writer->definitions.open, function);
    return id;
}

uint32_t writer_process(struct writer *writer, const struct process_description *process)
{
    struct entry *entry = writer_define(writer, SAMPLED_PROCESS);
    ADD_NUMBERS(entry, writer->processes + 1, process->origin, process->pid, process->ppid,
                process->inner_pid, process->inner_namespace, process->parent);
    entry_anchor(entry, &process->start);
    entry_text(entry, process->program);
    entry_bytes(entry, process->arguments.data, process->arguments.size);
    return ++writer->processes;
}

void writer_process_end(struct writer *writer, uint32_t process, struct anchor when, bool by_exec)
{
    struct entry *entry = writer_define(writer, SAMPLED_PROCESS_END);
    ADD_NUMBERS(entry, process, by_exec);
    entry_anchor(entry, &when);
}

void writer_unmeasured(struct writer *writer, const char *event, bool requested, const char *reason)
{
    struct entry *entry = writer_define(writer, SAMPLED_UNMEASURED);
    entry_text(entry, event);
    entry_number(entry, requested);
    entry_text(entry, reason);
}

static uint32_t location_id(struct writer *writer, const struct raw_frame *frame)
{
    struct map *ids = map_get(&writer->location_ids, frame->module);
    if (!ids)
        map_set(&writer->location_ids, frame->module, ids = allocate(sizeof *ids));
    uintptr_t id = (uintptr_t)map_get(ids, frame->address);
    if (!id)
        map_set(ids, frame->address, (void *)(id = ++writer->locations));
    return (uint32_t)id;
}

static void free_ids(void *ids)
{
    map_clear(ids, NULL);
    free(ids);
}

static void forget_frames(struct writer *writer)
{
    map_clear(&writer->frame_ids, NULL);
    map_clear(&writer->location_ids, free_ids);
    writer->locations = 0;
}

static uint32_t frame_id(struct writer *writer, uint32_t caller, const struct raw_frame *frame)
{
    uint64_t key = (uint64_t)caller << 32 | location_id(writer, frame);
    uint32_t id = (uint32_t)(uintptr_t)map_get(&writer->frame_ids, key);
    if (id)
        return id;
    id = ++writer->frames;
    map_set(&writer->frame_ids, key, (void *)(uintptr_t)id);
    ADD_NUMBERS(begin(writer, &writer->records, SAMPLED_FRAME, LARGEST_RECORD), id, caller,
                frame->module, frame->address);
    return id;
}

static bool is_full(struct writer *writer)
{
    bool full = writer->size >= writer->max_size;
    writer->losses[LOSS_UNWRITTEN] += full;
    return full;
}

static struct entry *begin_timed(struct writer *writer, enum sampled_kind kind, uint64_t time_ns)
{
    struct entry *entry = begin(writer, &writer->records, kind, LARGEST_RECORD);
    entry_number(entry, zigzag(time_ns - writer->last_time_ns));
    writer->last_time_ns = time_ns;
    writer->unflushed++;
    return entry;
}

void writer_sample(struct writer *writer, uint32_t process, uint32_t tid, uint32_t event,
                   uint64_t time_ns, const struct raw_frame *frames, size_t count)
{
    uint32_t frame = 0;
    if (is_full(writer))
        return;
    if (writer->frame_ids.count > MAX_REMEMBERED_FRAMES)
        forget_frames(writer);
    while (count > 0)
        frame = frame_id(writer, frame, &frames[--count]);
    ADD_NUMBERS(begin_timed(writer, SAMPLED_SAMPLE, time_ns), process, tid, event, frame);
}

void writer_off_cpu(struct writer *writer, uint32_t process, uint32_t tid, uint64_t end_ns,
                    uint64_t duration_ns, bool preempted)
{
    if (!is_full(writer))
        ADD_NUMBERS(begin_timed(writer, SAMPLED_OFF_CPU, end_ns), process, tid,
                    duration_ns << 1 | preempted);
}

void writer_reading(struct writer *writer, uint32_t process, uint32_t counter, uint64_t time_ns,
                    const struct counter_state *state, bool counts)
{
    if (!is_full(writer))
        ADD_NUMBERS(begin_timed(writer, SAMPLED_READING, time_ns), process, counter, state->value,
                    state->enabled_ns, state->running_ns, counts);
}

void writer_gpu_sample(struct writer *writer, const struct gpu_sample *sample)
{
    if (!is_full(writer))
        ADD_NUMBERS(begin_timed(writer, SAMPLED_GPU_SAMPLE, sample->end_ns), sample->duration_ns,
                    sample->active_ns, sample->read_bytes, sample->written_bytes);
}

void writer_lose(struct writer *writer, enum sample_loss why, uint64_t count)
{
    writer->losses[why] += count;
}

int copy_contents(int target, int source)
{
    ssize_t sent;
    for (off_t offset = 0; (sent = sendfile(target, source, &offset, 1 << 30)) > 0;)
        continue;
    return sent < 0 ? errno : 0;
}

static void define_copy(struct writer *writer, uint32_t module, const char *name)
{
    struct entry *entry = writer_define(writer, SAMPLED_COPY);
    entry_number(entry, module);
    entry_text(entry, name);
}

void writer_no_copy(struct writer *writer, uint32_t module)
{
    define_copy(writer, module, "");
}

void writer_copy(struct writer *writer, uint32_t module, const char *suffix, int source)
{
    char *name OWNED = format("%s-%u%s", writer->name, module, suffix);
    char *path OWNED = format("%s/%s", writer->run, name);
    int fd = file_open_private(path, O_WRONLY | O_CREAT | O_EXCL);
    int error = fd < 0 ? -fd : copy_contents(fd, source);
    file_close(fd);
    if (error) {
        say("cannot write %s: %s, so some samples will have no names", path, strerror(error));
        if (fd >= 0)
            unlink(path);
    }
    define_copy(writer, module, error ? "" : name);
}

void writer_flush(struct writer *writer)
{
    for (unsigned why = 0; why < LOSS_COUNT; why++) {
        if (writer->losses[why])
            ADD_NUMBERS(writer_define(writer, SAMPLED_LOSS), why, writer->losses[why]);
        writer->losses[why] = 0;
    }
    write_chunks(writer);
}

void writer_close(struct writer *writer, const struct anchor *end)
{
    writer_flush(writer);
    entry_anchor(writer_define(writer, SAMPLED_FINISH), end);
    write_chunks(writer);
    if (writer->error)
        say("cannot write %s/%s: %s, so its last %s samples and readings are lost", writer->run,
            writer->name, strerror(writer->error), brief_count((int64_t)writer->unwritten).text);
    close(writer->fd);
    forget_frames(writer);
    free(writer->run);
    free(writer->name);
    free(writer);
}

int memory_file(const void *contents, size_t size)
{
    int fd = memfd_create("calltap", MFD_CLOEXEC);
    if (fd < 0 || file_append(fd, 0, contents, size) == 0)
        return fd;
    close(fd);
    return -1;
}

struct anchor anchor_at(uint64_t monotonic_ns)
{
    struct anchor now = clock_anchor();
    return (struct anchor){0, monotonic_ns, now.realtime_ns - (now.monotonic_ns - monotonic_ns)};
}
