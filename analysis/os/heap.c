#include "analysis/os/heap.h"

#define FIRST_CHAINS 256
#define BLOCKS_PER_CHAIN 2 /* on average, at most */

struct block {
    uint64_t address, size;
    int64_t since_ns;
    uint32_t owner, next;
};

/* ---- Finding blocks ---- */

/* The blocks of one page get neighbouring chains, since programs tend to use them together. */
static uint32_t *chain_of(const struct heap *heap, uint64_t address)
{
    const uint64_t hash = ((address >> 12) * 0x9E3779B97F4A7C15U >> 32) + (address >> 4 & 255);
    return &heap->chains[hash & (heap->chain_count - 1)];
}

/* The link that leads to the block, or else the end of its chain. */
static uint32_t *link_to(const struct heap *heap, uint64_t address)
{
    uint32_t *link = chain_of(heap, address);
    while (*link && heap->blocks.items[*link - 1].address != address)
        link = &heap->blocks.items[*link - 1].next;
    return link;
}

static void link_block(struct heap *heap, struct block *block)
{
    uint32_t *chain = chain_of(heap, block->address);
    block->next = *chain;
    *chain = (uint32_t)(block - heap->blocks.items) + 1;
}

/* Only when no block is unused. */
static void add_chains(struct heap *heap)
{
    free(heap->chains);
    heap->chain_count = heap->chain_count ? 2 * heap->chain_count : FIRST_CHAINS;
    heap->chains = allocate(heap->chain_count * sizeof *heap->chains);
    EACH (block, heap->blocks)
        link_block(heap, block);
}

static struct block *new_block(struct heap *heap, uint64_t address)
{
    if (!heap->first_unused && heap->blocks.count == BLOCKS_PER_CHAIN * heap->chain_count)
        add_chains(heap);
    must(heap->blocks.count < UINT32_MAX ? heap : NULL);
    struct block *block =
        heap->first_unused ? &heap->blocks.items[heap->first_unused - 1] : PUSH(heap->blocks);
    heap->first_unused = block->next;
    block->address = address;
    link_block(heap, block);
    return block;
}

/* ---- Sums ---- */

/* A group is updated lazily: if it has not changed since the heap's last peak, it had this then. */
void heap_settle(const struct heap *heap, struct heap_group *group)
{
    if (group->peaks_seen != heap->peaks)
        group->at_heap_peak = group->in_use;
    group->peaks_seen = heap->peaks;
}

static void remove_block(struct heap *heap, const struct block *block)
{
    const struct heap_owner *owner = &heap->owners[block->owner];
    for (size_t i = 0; i < LENGTH(owner->groups) && owner->groups[i]; i++) {
        struct heap_group *group = owner->groups[i];
        heap_settle(heap, group);
        group->in_use -= block->size;
        group->blocks_in_use--;
    }
    heap->in_use -= block->size;
}

void heap_allocate(struct heap *heap, uint32_t owner, uint64_t address, uint64_t size,
                   int64_t returned_ns)
{
    /* An address may be given out again before the call that freed it has returned. */
    const uint32_t known = heap->chains ? *link_to(heap, address) : 0;
    struct block *block = known ? &heap->blocks.items[known - 1] : new_block(heap, address);
    if (known)
        remove_block(heap, block);
    *block = (struct block){address, size, returned_ns, owner, block->next};
    struct heap_group *const *groups = heap->owners[owner].groups;
    for (size_t i = 0; i < LENGTH(heap->owners->groups) && groups[i]; i++) {
        struct heap_group *group = groups[i];
        heap_settle(heap, group);
        group->allocations++;
        group->bytes += size;
        group->blocks_in_use++;
        group->in_use += size;
        group->peak = group->in_use > group->peak ? group->in_use : group->peak;
    }
    heap->in_use += size;
    if (heap->in_use > heap->peak) {
        heap->peak = heap->in_use;
        heap->peaks++;
    }
}

void heap_free(struct heap *heap, uint64_t address, int64_t called_ns)
{
    uint32_t *link = heap->chains ? link_to(heap, address) : NULL;
    const uint32_t found = link ? *link : 0;
    if (!found || heap->blocks.items[found - 1].since_ns > called_ns)
        return;
    struct block *block = &heap->blocks.items[found - 1];
    remove_block(heap, block);
    *link = block->next;
    block->next = heap->first_unused;
    heap->first_unused = found;
}

void heap_forget(struct heap *heap)
{
    for (size_t i = 0; i < heap->chain_count; i++)
        for (uint32_t link = heap->chains[i]; link; link = heap->blocks.items[link - 1].next)
            remove_block(heap, &heap->blocks.items[link - 1]);
    heap_finish(heap);
}

void heap_finish(struct heap *heap)
{
    free(heap->blocks.items);
    free(heap->chains);
    *heap = (struct heap){heap->owners, .in_use = heap->in_use, .peak = heap->peak,
                          .peaks = heap->peaks};
}
