/*
 * The recorder's own memory. It is listed, so that it does not count against what the program may
 * lock, and so that Valgrind's race detectors, which cannot see how it is shared, leave it alone.
 */
#include "common/pages.h"
#include "preload/modules.h"
#include "preload/valgrind.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/capability.h>

#define RANGES_IN_BLOCK 255

/* Where the kernel shows its page of old system calls, which no limit counts. */
#define KERNEL_ADDRESSES (1ULL << 63)

struct range {
    uintptr_t start, end; /* `start` is claimed first, and is 0 while the entry is free */
};

/* Threads share the list with no lock, and a forked child inherits it. */
static struct block {
    struct block *next;
    struct range ranges[RANGES_IN_BLOCK];
} first_block;

#define EACH_RANGE(range) \
    for (struct block *block = &first_block; block; \
         block = __atomic_load_n(&block->next, __ATOMIC_ACQUIRE)) \
        for (struct range * (range) = block->ranges; (range) < block->ranges + RANGES_IN_BLOCK; \
             (range)++)

/* Whether the kernel locks each new mapping, and counts it. */
static bool locks_future;

/* ---- Mapping ---- */

static void *map_unlocked(int fd, uint64_t offset, size_t size)
{
    if (!locks_future)
        return file_map(fd, offset, size);
    /* One page is all that it takes of the allowance, and only for an instant. */
    void *page = file_map(fd, offset, 1);
    if (!page)
        return NULL;
    syscall(SYS_munlock, page, 1);
    void *memory = (void *)syscall(SYS_mremap, page, 1, size, MREMAP_MAYMOVE);
    if (memory != MAP_FAILED)
        return memory;
    file_unmap(page, 1);
    return NULL;
}

static bool claim(struct range wanted)
{
    EACH_RANGE(range)
    {
        if (!range->start &&
            __atomic_compare_exchange_n(&range->start, &(uintptr_t){0}, wanted.start, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            range->end = wanted.end;
            return true;
        }
    }
    return false;
}

static void hide_from_race_detectors(const void *memory, size_t size)
{
    valgrind_request(HELGRIND_IGNORE_RANGE, memory, size);
    valgrind_request(DRD_IGNORE_RANGE, memory, size);
}

void memory_adopt(uintptr_t start, uintptr_t end)
{
    uintptr_t page = (uintptr_t)getpagesize();
    struct range range = {start & -page, (end + page - 1) & -page};
    hide_from_race_detectors((const void *)start, end - start);
    struct block *block = claim(range) ? NULL : map_unlocked(-1, 0, sizeof *block);
    if (!block)
        return;
    hide_from_race_detectors(block, sizeof *block);
    block->ranges[0] = range;
    block->ranges[1] = (struct range){(uintptr_t)block, (uintptr_t)block + page};
    block->next = first_block.next;
    while (!__atomic_compare_exchange_n(&first_block.next, &block->next, block, true,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
}

void memory_adopt_libraries(void)
{
    static bool done;
    struct module module;
    if (__atomic_exchange_n(&done, true, __ATOMIC_RELAXED))
        return;
    memory_adopt((uintptr_t)runtime.control, (uintptr_t)(runtime.control + 1));
    objects_adopt_memory();
    /* Preloaded libraries come before libc, in a part of the list that never changes. */
    const struct link_map *libc = libc_map();
    for (const struct link_map *map = _r_debug.r_map; map && map != libc; map = map->l_next)
        if (injection_is_ours(span_of(map->l_name)) && module_find((uintptr_t)map->l_ld, &module))
            memory_adopt(module.start, module.end);
}

void *calltap_map(int fd, uint64_t offset, size_t size)
{
    int saved_errno = errno;
    void *memory = map_unlocked(fd, offset, size);
    if (memory)
        memory_adopt((uintptr_t)memory, (uintptr_t)memory + size);
    errno = saved_errno;
    return memory;
}

void calltap_unmap(void *memory, size_t size)
{
    EACH_RANGE(range)
    {
        if (range->start == (uintptr_t)memory) {
            range->end = 0;
            __atomic_store_n(&range->start, 0, __ATOMIC_RELEASE);
        }
    }
    valgrind_request(DRD_HEED_RANGE, memory, size);
    file_unmap(memory, size);
}

/* ---- mlockall ---- */

/* The lowest of our ranges that overlaps `within`, or an empty one at its end. */
static struct range first_own_range(struct range within)
{
    struct range first = {within.end, within.end};
    EACH_RANGE(range)
    if (range->start && range->start < first.start && range->end > within.start)
        first = *range;
    return first;
}

/* Returns the size of the program's parts of a mapping. They get locked, unless `flags` is 0. */
static uint64_t lock_parts(struct range mapping, int flags)
{
    uint64_t size = 0;
    while (mapping.start < mapping.end && mapping.start < KERNEL_ADDRESSES) {
        struct range own = first_own_range(mapping);
        uintptr_t part = own.start > mapping.start ? own.start - mapping.start : 0;
        /* As mlockall does, it passes over pages that cannot be brought in. */
        if (part && flags)
            syscall(SYS_mlock2, mapping.start, part, flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
        size += part;
        mapping.start = own.end;
    }
    return size;
}

/* The same for all mappings. UINT64_MAX where they cannot be listed. */
static uint64_t lock_mappings(int flags)
{
    char text[4096], head[40], *rest;
    size_t length = 0;
    uint64_t size = 0, offset = 0;
    int fd = file_open("/proc/self/maps", O_RDONLY);
    for (ssize_t got; (got = file_read_at(fd, text, sizeof text, offset)) > 0; offset += got) {
        for (const char *letter = text; letter < text + got; letter++) {
            if (length < sizeof head - 1)
                head[length++] = *letter;
            if (*letter != '\n')
                continue;
            head[length] = '\0';
            length = 0;
            uintptr_t start = strtoull(head, &rest, 16);
            size += lock_parts((struct range){start, strtoull(rest + 1, NULL, 16)}, flags);
        }
    }
    file_close(fd);
    return fd < 0 ? UINT64_MAX : size;
}

static bool may_lock_any_amount(const struct rlimit *limit)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    return limit->rlim_cur == RLIM_INFINITY || sets[0].effective >> CAP_IPC_LOCK & 1;
}

struct locking {
    int flags, result;
};

/* The kernel refuses when all that is mapped exceeds the limit, though the program's part may not.
 */
static void leave_ours_out(void *context)
{
    struct locking *locking = context;
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
        (locking->result == 0 && may_lock_any_amount(&limit)))
        return;
    memory_adopt_libraries();
    if (locking->result != 0 && lock_mappings(0) > limit.rlim_cur)
        return;
    EACH_RANGE(range)
    if (range->end)
        syscall(SYS_munlock, range->start, range->end - range->start);
    locks_future = locking->flags & MCL_FUTURE;
    if (locking->result == 0)
        return;
    locking->result = (int)(locks_future ? syscall(SYS_mlockall, locking->flags & ~MCL_CURRENT)
                                         : syscall(SYS_munlockall));
    lock_mappings(locking->flags);
}

EXPORT int mlockall(int flags)
{
    int saved_errno = errno;
    struct locking locking = {flags, NEXT(mlockall)(flags)};
    if ((locking.result == 0 || errno == ENOMEM) && process_start())
        calltap_section(leave_ours_out, &locking);
    if (locking.result == 0)
        errno = saved_errno;
    return locking.result;
}
