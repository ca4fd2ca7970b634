#include "analysis/symbols/elf_file.h"
#include "common/files.h"
#include "formats/trace/loading.h"
#include "formats/trace/samples.h"
#include "launcher/hosts/transfer.h"
#include "support/dictionary.h"

#include <dirent.h>
#include <errno.h>

char *build_id_of(const char *path)
{
    struct elf_file file;
    elf_file_open(&file, path);
    struct bytes id = elf_file_build_id(&file);
    char *text = id.size > 0 ? build_id_text(id) : NULL;
    elf_file_close(&file);
    return text;
}

static void announce(struct channel *channel, const char *path, uint64_t size)
{
    struct text line = line_of("file");
    line_add(&line, span_base_name(span_of(path)).data);
    line_add_number(&line, size);
    channel_send(channel, &line);
}

static int finish_file(struct channel *channel, const char *path, int fd, int error)
{
    file_close(fd);
    fflush(channel->out);
    return error ? fail("cannot send %s: %s", path, strerror(-error)) : 0;
}

static int send_whole(struct channel *channel, const char *path)
{
    uint64_t size;
    int fd = open_raw_file(path, &size);
    if (fd >= 0)
        announce(channel, path, size);
    return finish_file(channel, path, fd, fd < 0 ? fd : channel_send_bytes(channel, fd, 0, size));
}

int transfer_send_binary(struct channel *channel, const char *path)
{
    return send_whole(channel, path);
}

/* The chunks of the file that came before the snapshot's. Later ones may use later definitions. */
static chunk_vector chunks_before(int fd, uint64_t size, const struct text *snapshot)
{
    struct chunk_list stored = {0}, live = {0};
    struct map first = {0};
    size_t kept = 0;
    chunks_scan(&live, -1, (const uint8_t *)snapshot->data, snapshot->size);
    chunks_scan(&stored, fd, NULL, size);
    EACH (chunk, live.chunks)
        if (!map_get(&first, chunk->stream))
            map_set(&first, chunk->stream, chunk);
    EACH (chunk, stored.chunks) {
        const struct chunk *limit = map_get(&first, chunk->stream);
        if (limit && chunk->sequence < limit->sequence)
            stored.chunks.items[kept++] = *chunk;
    }
    stored.chunks.count = kept;
    map_clear(&first, NULL);
    free(live.chunks.items);
    return stored.chunks;
}

/* A copy of buffers that are being written could be torn, so they go as a trace that is whole. */
static int send_with_snapshot(struct channel *channel, const struct process *process)
{
    uint64_t size, total = process->snapshot.size;
    int fd = open_raw_file(process->trace_path, &size), error = 0;
    if (fd < 0)
        return finish_file(channel, process->trace_path, fd, fd);
    chunk_vector chunks = chunks_before(fd, size, &process->snapshot);
    EACH (chunk, chunks)
        total += chunk->size;
    announce(channel, process->trace_path, total);
    EACH (chunk, chunks)
        error = error ? error : channel_send_bytes(channel, fd, chunk->offset, chunk->size);
    if (!error)
        fwrite(process->snapshot.data, 1, process->snapshot.size, channel->out);
    free(chunks.items);
    return finish_file(channel, process->trace_path, fd, error);
}

static void send_module(struct channel *channel, const char *build_id, const char *path)
{
    struct text line = line_of("module");
    line_add(&line, build_id);
    line_add(&line, path);
    channel_send(channel, &line);
}

struct offers {
    struct channel *channel;
    const char *run;
    struct dictionary made; /* by build id */
};

/* A binary that was fetched from a third host is offered as the copy that the run has. */
static void offer_module(struct offers *offers, const struct module *module)
{
    if (!module || !module->path || module->build_id.size == 0)
        return;
    char *wanted OWNED = build_id_text(module->build_id);
    if (dictionary_get(&offers->made, span_of(wanted)))
        return;
    dictionary_add(&offers->made, span_of(wanted))->value = offers;
    char *fetched OWNED = format("%s/" BINARIES_DIRECTORY "/%s", offers->run, wanted);
    const char *paths[] = {module->path, fetched};
    for (size_t i = 0; i < LENGTH(paths); i++) {
        char *found OWNED = build_id_of(paths[i]);
        if (found && strcmp(found, wanted) == 0) {
            send_module(offers->channel, wanted, paths[i]);
            return;
        }
    }
}

/* The system's libraries are many and large, so those come only where a site is in them. */
static void offer_process(struct offers *offers, const struct process *process)
{
    struct map used = {0};
    EACH (site, process->sites) {
        map_set(&used, (uintptr_t)site->module, offers);
        for (size_t i = 0; site->stack && i < site->stack->count; i++)
            map_set(&used, (uintptr_t)site->stack->callers[i].module, offers);
    }
    EACH (module, process->modules)
        if (*module &&
            (map_get(&used, (uintptr_t)*module) ||
             !span_matches_any(span_of((*module)->path), SYSTEM_FILES ",*/libcalltap*.so")))
            offer_module(offers, *module);
    map_clear(&used, NULL);
}

static void offer_modules(struct channel *channel, const struct run *run)
{
    struct offers offers = {.channel = channel, .run = run->directory};
    EACH (process, run->processes)
        offer_process(&offers, *process);
    EACH (file, run->sample_files) {
        EACH_SLOT (slot, (*file)->modules) {
            const struct sampled_module *sampled = slot->value;
            if (sampled->kind == MODULE_FILE && !sampled->module.copy)
                offer_module(&offers, &sampled->module);
        }
    }
    dictionary_clear(&offers.made, NULL);
}

static int send_files(struct channel *channel, const struct run *run,
                      const struct dictionary *unflushed, bool journals)
{
    DIR *listing = opendir(run->directory);
    int result = listing ? 0 : fail("cannot read %s: %s", run->directory, strerror(errno));
    for (struct dirent *file; listing && !result && (file = readdir(listing));) {
        struct span name = span_of(file->d_name);
        char *path OWNED = format("%s/%s", run->directory, file->d_name);
        if (span_matches_any(name, CONTROL_FILE ",*" LIVE_SUFFIX) ||
            span_matches_any(name, "*" JOURNAL_SUFFIX) != journals ||
            !run_is_raw_file(run->directory, file->d_name))
            continue;
        const struct process *process = dictionary_get(unflushed, span_of(path));
        result = process ? send_with_snapshot(channel, process) : send_whole(channel, path);
    }
    if (listing)
        closedir(listing);
    return result;
}

int transfer_send_run(struct channel *channel, const struct run *run)
{
    struct dictionary unflushed = {0};
    EACH (row, run->processes) {
        const char *path = (*row)->trace_path;
        if (path && (*row)->snapshot.size > 0)
            dictionary_add(&unflushed, span_of(path))->value = *row;
    }
    /* Journals go last, so that one never tells of a file that has not arrived. */
    int result =
        send_files(channel, run, &unflushed, false) || send_files(channel, run, &unflushed, true);
    dictionary_clear(&unflushed, NULL);
    if (!result)
        offer_modules(channel, run);
    return -result;
}
