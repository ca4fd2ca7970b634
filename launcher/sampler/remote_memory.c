#include "launcher/sampler/remote_memory.h"

#include "common/clock.h"
#include "support/memory.h"

#include <errno.h>
#include <sys/uio.h>

#define PAGE_SIZE_READ 2048 /* a part of any machine's page */
#define CACHE_BITS 11

struct cached_page {
    uint64_t address, read_ns;
    pid_t pid;
    uint8_t bytes[PAGE_SIZE_READ];
};

/* What was read of a process that has ended is the best that can be had. */
static const struct cached_page *page_at(struct remote_memory *remote, uint64_t address)
{
    struct cached_page *page =
        &remote->pages[mix_key(address, (uint64_t)remote->pid) >> (64 - CACHE_BITS)];
    const bool is_known = page->pid == remote->pid && page->address == address;
    if (is_known && page->read_ns >= remote->oldest_ns)
        return page;
    if (process_vm_readv(remote->pid, &(struct iovec){page->bytes, sizeof page->bytes}, 1,
                         &(struct iovec){(void *)address, sizeof page->bytes}, 1, 0) < 0) {
        remote->is_forbidden |= errno == EPERM || errno == ENOSYS;
        return is_known && errno == ESRCH ? page : NULL;
    }
    page->address = address;
    page->read_ns = remote->now_ns;
    page->pid = remote->pid;
    return page;
}

static bool read_remote(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    while (size > 0) {
        const size_t offset = address % PAGE_SIZE_READ;
        const size_t taken = size < PAGE_SIZE_READ - offset ? size : PAGE_SIZE_READ - offset;
        const struct cached_page *page =
            address < PAGE_SIZE_READ ? NULL
                                     : page_at((struct remote_memory *)memory, address - offset);
        if (!page)
            return false;
        bytes = mempcpy(bytes, page->bytes + offset, taken);
        address += taken;
        size -= taken;
    }
    return true;
}

struct memory *remote_memory_of(struct remote_memory *remote, pid_t pid, uint64_t age_ns)
{
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC_RAW);
    *remote = (struct remote_memory){
        {read_remote},
        pid,
        now_ns,
        now_ns - age_ns,
        .pages = remote->pages ? remote->pages : allocate(sizeof *remote->pages << CACHE_BITS)};
    return &remote->memory;
}

void remote_memory_free(struct remote_memory *remote)
{
    free(remote->pages);
}
