#include "common/files.h"
#include "formats/output/stream.h"
#include "formats/trace/loading.h"
#include "launcher/hosts/transfer.h"
#include "launcher/runs/turns.h"
#include "support/contents.h"
#include "support/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A journal's first entry has a checksum, a pid and the time, and so names its writer. */
#define JOURNAL_MARK_SIZE 32

/* Receives the bytes that a `file` line has announced. False when the link has failed. */
static bool receive_into(struct link *link, int fd)
{
    int error =
        fd < 0 ? fd : channel_receive_bytes(&link->channel, fd, channel_number(&link->channel, 2));
    /* The only other copy is about to be removed. */
    if (!error)
        error = sync_descriptor(fd);
    if (error)
        link_fail(link, "cannot receive %s: %s", channel_word(&link->channel, 1), strerror(-error));
    return !error;
}

/* How much of a journal is here from an earlier fetch. */
static size_t already_here(struct span here, struct span arrived)
{
    const char *start = arrived.size < JOURNAL_MARK_SIZE
                            ? NULL
                            : memmem(here.data, here.size, arrived.data, JOURNAL_MARK_SIZE);
    size_t same = 0;
    while (start && start + same < here.data + here.size && same < arrived.size &&
           start[same] == arrived.data[same])
        same++;
    return same == arrived.size || (start && start + same == here.data + here.size) ? same : 0;
}

/* A journal is only ever added to, as two hosts may have one name. 0 or a negative errno. */
static int merge_journal(int arrived_fd, const char *path)
{
    int fd = file_open_private(path, O_RDWR | O_APPEND | O_CREAT);
    if (fd < 0)
        return fd;
    struct span here, arrived = {0};
    int error = contents_map(fd, &here);
    if (!error && !(error = contents_map(arrived_fd, &arrived))) {
        size_t skipped = already_here(here, arrived);
        error = write_all(fd, (struct span){arrived.data + skipped, arrived.size - skipped});
    }
    if (!error)
        error = sync_descriptor(fd);
    contents_unmap(here);
    contents_unmap(arrived);
    close(fd);
    return error;
}

/* Whether a trace that is here already is an earlier copy, and not another process's. */
static bool may_replace(const char *temporary, const char *path)
{
    struct run both = {0};
    if (access(path, F_OK) != 0 || !span_matches_any(span_of(path), "*" TRACE_SUFFIX))
        return true;
    bool same = process_load(&both, NULL, path, NULL) == 0 &&
                process_load(&both, NULL, temporary, NULL) == 0 &&
                (!both.processes.items[0]->host || both.processes.items[0]->birth.realtime_ns ==
                                                       both.processes.items[1]->birth.realtime_ns);
    run_close(&both);
    return same;
}

static void add_to_run(struct link *link, int fd, const char *temporary, const char *name)
{
    char *path OWNED = format("%s/%s", link->run, name);
    int error = 0;
    if (span_matches_any(span_of(name), "*" JOURNAL_SUFFIX))
        error = merge_journal(fd, path);
    else if (!may_replace(temporary, path))
        link_fail(link, "%s is here already (give each host a name of its own)", name);
    else if (rename(temporary, path) != 0)
        error = -errno;
    if (error)
        link_fail(link, "cannot write %s: %s", path, strerror(-error));
}

static void refuse_file(struct link *link, const char *name)
{
    link_fail(link, "it sent '%s', which is no file of a run", name);
}

/* It arrives under its own name, by which it is judged, and so in a directory apart. */
void transfer_receive_file(struct link *link)
{
    const char *name = channel_word(&link->channel, 1);
    if (strchr(name, '/') || strcmp(name, CONTROL_FILE) == 0) {
        refuse_file(link, name);
        return;
    }
    struct temporary *directory = temporary_new(link->run, S_IFDIR | 0700);
    int fd = directory ? 0 : -errno;
    char *path OWNED = directory ? format("%s/%s", directory->path, name) : NULL;
    if (directory)
        fd = file_open_private(path, O_RDWR | O_CREAT | O_EXCL);
    if (receive_into(link, fd) && directory) {
        if (run_is_raw_file(directory->path, name))
            add_to_run(link, fd, path, name);
        else
            refuse_file(link, name);
    }
    file_close(fd);
    temporary_free(directory);
}

void transfer_consider_module(struct link *link, binary_list *wanted)
{
    const char *build_id = channel_word(&link->channel, 1), *path = channel_word(&link->channel, 2);
    char *here OWNED = build_id_of(path);
    if (*build_id && !build_id[strspn(build_id, "0123456789abcdef")] &&
        !span_is(span_of(here), build_id))
        *PUSH(*wanted) = (struct binary){format("%s", build_id), format("%s", path)};
}

/* It may be the run's copy of a library that was deleted, and so the only one. */
static void receive_binary(struct link *link, const char *directory, const struct binary *binary)
{
    char *path OWNED = format("%s/%s", directory, binary->build_id);
    if (access(path, F_OK) == 0)
        return;
    struct text line = line_of("binary");
    line_add(&line, binary->path);
    if (!link_ask(link, &line))
        return;
    struct temporary *temporary = temporary_new(directory, 0600);
    int error = receive_into(link, temporary ? temporary->fd : -errno)
                    ? temporary_rename(temporary, path)
                    : 0;
    if (error)
        link_fail(link, "cannot write %s: %s", path, strerror(-error));
    temporary_free(temporary);
}

void transfer_receive_binaries(struct link *link, binary_list *wanted)
{
    char *directory OWNED = format("%s/" BINARIES_DIRECTORY, link->run);
    int error = wanted->count > 0 ? directory_make_private(directory) : 0;
    /* Hosts mostly have the same binaries, so they take turns, and each is copied once. */
    struct turn turn = wanted->count > 0 && !error ? turn_take(directory) : (struct turn){0};
    EACH (binary, *wanted) {
        if (!error)
            receive_binary(link, directory, binary);
        free(binary->build_id);
        free(binary->path);
    }
    if (turn.claim)
        error = sync_path(directory);
    if (error)
        link_fail(link, "cannot write %s: %s", directory, strerror(-error));
    turn_end(&turn);
    free(wanted->items);
}
