#include "common/files.h"
#include "formats/output/stream.h"
#include "formats/trace/loading.h"
#include "launcher/hosts/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* A journal's first entry has a checksum, a pid and the time, and so names its writer. */
#define JOURNAL_MARK_SIZE 32

/* Receives the bytes that a `file` line has announced. A descriptor, or -1 when the link failed. */
static int receive_as(struct link *link, const char *temporary)
{
    int fd = file_open_private(temporary, O_RDWR | O_CREAT | O_EXCL);
    int error =
        fd < 0 ? fd : channel_receive_bytes(&link->channel, fd, channel_number(&link->channel, 2));
    /* The only other copy is about to be removed. */
    if (!error && fdatasync(fd) != 0)
        error = -errno;
    if (!error)
        return fd;
    link_fail(link, "cannot receive %s: %s", channel_word(&link->channel, 1), strerror(-error));
    file_close(fd);
    unlink(temporary);
    return -1;
}

static struct span map_whole(int fd)
{
    off_t size = lseek(fd, 0, SEEK_END);
    void *data = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
    return data == MAP_FAILED ? (struct span){"", 0} : (struct span){data, (size_t)size};
}

static void unmap_whole(struct span bytes)
{
    if (bytes.size > 0)
        munmap((void *)bytes.data, bytes.size);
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
    struct span here = map_whole(fd), arrived = map_whole(arrived_fd);
    size_t skipped = already_here(here, arrived);
    int error = write_all(fd, (struct span){arrived.data + skipped, arrived.size - skipped});
    if (!error && fdatasync(fd) != 0)
        error = -errno;
    unmap_whole(here);
    unmap_whole(arrived);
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

static void put_in_place(struct link *link, int fd, const char *temporary, const char *name)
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

void transfer_receive_file(struct link *link)
{
    const char *name = channel_word(&link->channel, 1);
    char *porch OWNED = format("%s/arriving.%d.tmp", link->run, getpid());
    char *temporary OWNED = format("%s/%s", porch, name);
    bool is_plain = !strchr(name, '/') && strcmp(name, CONTROL_FILE) != 0;
    mkdir(porch, 0700);
    int fd = is_plain ? receive_as(link, temporary) : -1;
    if (fd >= 0 && run_is_raw_file(porch, name))
        put_in_place(link, fd, temporary, name);
    else
        link_fail(link, "it sent '%s', which is no file of a run", name);
    if (fd >= 0)
        unlink(temporary);
    file_close(fd);
    rmdir(porch);
}

void transfer_consider_module(struct link *link, binary_list *wanted)
{
    const char *build_id = channel_word(&link->channel, 1), *path = channel_word(&link->channel, 2);
    char *here OWNED = build_id_of(path);
    if (*build_id && !build_id[strspn(build_id, "0123456789abcdef")] &&
        !span_is(span_of(here), build_id))
        *PUSH(*wanted) = (struct binary){format("%s", build_id), format("%s", path)};
}

static void receive_binary(struct link *link, const char *directory, const struct binary *binary)
{
    char *path OWNED = format("%s/%s", directory, binary->build_id);
    char *temporary OWNED = format("%s/arriving.%d.tmp", directory, getpid());
    if (access(path, F_OK) == 0)
        return;
    struct text line = line_of("binary");
    line_add(&line, binary->path);
    int fd = link_ask(link, &line) ? receive_as(link, temporary) : -1;
    if (fd >= 0 && rename(temporary, path) != 0)
        unlink(temporary);
    file_close(fd);
}

void transfer_receive_binaries(struct link *link, binary_list *wanted)
{
    char *directory OWNED = format("%s/" BINARIES_DIRECTORY, link->run);
    bool has_place = wanted->count > 0 && directory_make_private(directory) == 0;
    /* Hosts mostly have the same binaries, so they take turns, and each is copied once. */
    int lock = has_place ? lock_directory(directory) : -1;
    EACH (binary, *wanted) {
        if (has_place)
            receive_binary(link, directory, binary);
        free(binary->build_id);
        free(binary->path);
    }
    file_close(lock);
    free(wanted->items);
}
