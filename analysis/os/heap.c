#include "analysis/os/heap.h"

struct block {
    const struct heap_owner *owner;
    uint64_t size;
    int64_t since_ns;
};

/* A group is updated lazily: if it has not changed since the heap's last peak, it had this then. */
void heap_settle(const struct heap *heap, struct heap_group *group)
{
    if (group->peaks_seen != heap->peaks)
        group->at_heap_peak = group->in_use;
    group->peaks_seen = heap->peaks;
}

static void remove_block(struct heap *heap, const struct block *block)
{
    for (size_t i = 0; i < LENGTH(block->owner->groups) && block->owner->groups[i]; i++) {
        struct heap_group *group = block->owner->groups[i];
        heap_settle(heap, group);
        group->in_use -= block->size;
        group->blocks_in_use--;
    }
    heap->in_use -= block->size;
}

void heap_allocate(struct heap *heap, const struct heap_owner *owner, uint64_t address,
                   uint64_t size, int64_t returned_ns)
{
    /* An address may be given out again before the call that freed it has returned. */
    struct block *block = map_get(&heap->blocks, address);
    if (block)
        remove_block(heap, block);
    else
        map_set(&heap->blocks, address, block = must(malloc(sizeof *block)));
    *block = (struct block){owner, size, returned_ns};
    for (size_t i = 0; i < LENGTH(owner->groups) && owner->groups[i]; i++) {
        struct heap_group *group = owner->groups[i];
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
    struct block *block = map_get(&heap->blocks, address);
    if (!block || block->since_ns > called_ns)
        return;
    remove_block(heap, block);
    free(map_take(&heap->blocks, address));
}

void heap_forget(struct heap *heap)
{
    EACH_SLOT (slot, heap->blocks)
        remove_block(heap, slot->value);
    heap_finish(heap);
}

void heap_finish(struct heap *heap)
{
    map_clear(&heap->blocks, free);
}
