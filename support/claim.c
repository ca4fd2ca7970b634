#include "support/claim.h"

#include "common/clock.h"
#include "common/files.h"
#include "common/hash.h"
#include "support/text.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define HOLDER_SIZE 128
#define SECOND_NS 1000000000ULL

/* Whether another host's holder lives cannot be asked. Hosts' clocks may differ by minutes. */
#define PATIENCE_NS (120 * SECOND_NS)
#define ANCIENT_SECONDS 3600

/* Thousands of ranks may wait at once, so they ask ever less often. */
#define FIRST_PAUSE_US 1000
#define LONGEST_PAUSE_US 500000

/* What the holders share whose pids this process can look up. */
static char *own_place(void)
{
    char host[HOST_NAME_SIZE];
    host_name(host);
    return format("%s %llu ", host, (unsigned long long)namespace_id("/proc/self/ns/pid"));
}

static char *own_name(void)
{
    char *place OWNED = own_place();
    return format("%s%d", place, getpid());
}

static bool read_holder(const char *path, char holder[HOLDER_SIZE])
{
    ssize_t size = readlink(path, holder, HOLDER_SIZE - 1);
    holder[size > 0 ? size : 0] = '\0';
    return size > 0;
}

static bool is_held_by(const char *path, const char *expected)
{
    char holder[HOLDER_SIZE];
    return read_holder(path, holder) && strcmp(holder, expected) == 0;
}

static bool is_dead(const char *path, const char *holder)
{
    struct stat status;
    char *place OWNED = own_place();
    if (strncmp(holder, place, strlen(place)) == 0) {
        long pid = strtol(holder + strlen(place), NULL, 10);
        if (pid <= 0 || (kill((pid_t)pid, 0) != 0 && errno == ESRCH))
            return true;
    }
    return lstat(path, &status) == 0 && status.st_mtime + ANCIENT_SECONDS < time(NULL);
}

/* Those who break one claim take turns, or the second would remove what the first has since made.
 */
static void break_claim(const char *path, const char *holder)
{
    char *turn OWNED = format("%s-%04x", path, (unsigned)(hash_text(holder) & 0xFFFF));
    if (claim_take(turn) == 0 && is_held_by(path, holder))
        unlink(path);
    claim_release(turn);
}

int claim_try(const char *path)
{
    char holder[HOLDER_SIZE];
    char *own OWNED = own_name();
    if (symlink(own, path) == 0)
        return 0;
    if (errno != EEXIST)
        return -errno;
    if (!read_holder(path, holder))
        return errno == EINVAL ? -EINVAL : -EEXIST;
    /* NFS may have made the link, lost its answer, and tried again. */
    if (strcmp(holder, own) == 0)
        return 0;
    if (!is_dead(path, holder))
        return -EEXIST;
    break_claim(path, holder);
    if (is_held_by(path, holder))
        return -EPERM;
    return symlink(own, path) == 0 ? 0 : -errno;
}

void claim_await(const char *path)
{
    char holder[HOLDER_SIZE];
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
    useconds_t pause_us = FIRST_PAUSE_US;
    for (bool held = read_holder(path, holder); held; held = is_held_by(path, holder)) {
        if (clock_ns(CLOCK_MONOTONIC) > deadline_ns ||
            (pause_us == LONGEST_PAUSE_US && is_dead(path, holder))) {
            break_claim(path, holder);
            return;
        }
        usleep(pause_us);
        pause_us = pause_us * 2 < LONGEST_PAUSE_US ? pause_us * 2 : LONGEST_PAUSE_US;
    }
}

int claim_take(const char *path)
{
    int result;
    while ((result = claim_try(path)) == -EEXIST)
        claim_await(path);
    return result;
}

void claim_release(const char *path)
{
    char *own OWNED = own_name();
    if (is_held_by(path, own))
        unlink(path);
}
