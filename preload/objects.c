/*
 * The loaded objects, where glibc has no _dl_find_object. dl_iterate_phdr takes the loader's lock,
 * and so only fills this table, as libraries come and go. Anything may then read it with no lock.
 */
#include "preload/modules.h"

#include <sys/mman.h>
#include <unistd.h>

#define MAX_OBJECTS 4096

/* A sanitizer's or calltap's own wrapper would need this table before it has been filled. */
#define LIBC(name) ((__typeof__(&(name)))module_symbol(libc_map(), #name, false))

/* An entry never moves. Its `end` is 0 while it is free, and is stored last. */
struct object {
    uintptr_t start, end;
    const struct link_map *map;
    const void *eh_frame;
    bool listed; /* by the loader, in this update */
    bool weak_references_seen;
};

static struct object *objects AT_START;
static size_t object_count AT_START;

int objects_find(uintptr_t address, struct loaded_object *found)
{
    size_t count = __atomic_load_n(&object_count, __ATOMIC_ACQUIRE);
    for (const struct object *object = objects; count > 0; object++, count--) {
        uintptr_t end = __atomic_load_n(&object->end, __ATOMIC_ACQUIRE);
        if (address >= end || address < object->start)
            continue;
        found->start = object->start;
        found->end = end;
        found->map = object->map;
        found->eh_frame = object->eh_frame;
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (__atomic_load_n(&object->end, __ATOMIC_RELAXED) == end)
            return 0;
    }
    return -1;
}

void objects_adopt_memory(void)
{
    if (objects)
        memory_adopt((uintptr_t)objects, (uintptr_t)(objects + MAX_OBJECTS));
}

/* ---- Updates, which the loader's lock keeps apart ---- */

/* One pass over the loader's list, whose order the table mostly has too. */
struct pass {
    void (*visit)(struct pass *pass, const struct dl_phdr_info *info, struct object *known);
    const struct link_map *next;
    struct object loaded;
    size_t hint;
};

/* The kernel leaves the gap before the loader's own data free, so that data is left out. */
static struct object object_of(const struct dl_phdr_info *info, const struct link_map *map)
{
    struct object object = {.start = UINTPTR_MAX, .map = map};
    bool is_loader = info->dlpi_addr == _r_debug.r_ldbase;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            object.eh_frame = (const void *)start;
        if (segment->p_type != PT_LOAD || (is_loader && segment->p_flags & PF_W))
            continue;
        if (start < object.start)
            object.start = start & -(uintptr_t)getpagesize();
        if (start + segment->p_memsz > object.end)
            object.end = start + segment->p_memsz;
    }
    return object;
}

static struct object *find_known(struct pass *pass)
{
    for (size_t i = 0; i < object_count; i++) {
        size_t index = (pass->hint + i) % object_count;
        struct object *object = &objects[index];
        if (object->map == pass->loaded.map && object->start == pass->loaded.start &&
            object->end == pass->loaded.end && object->eh_frame == pass->loaded.eh_frame) {
            pass->hint = index + 1;
            return object;
        }
    }
    return NULL;
}

static int visit_object(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct pass *pass = context;
    if (!pass->next)
        return 1;
    pass->loaded = object_of(info, pass->next);
    pass->next = pass->next->l_next;
    pass->visit(pass, info, find_known(pass));
    return 0;
}

static void make_pass(void (*visit)(struct pass *, const struct dl_phdr_info *, struct object *))
{
    LIBC(dl_iterate_phdr)(visit_object, &(struct pass){.visit = visit, .next = _r_debug.r_map});
}

static void mark_listed(struct pass *pass, const struct dl_phdr_info *info, struct object *known)
{
    (void)pass, (void)info;
    if (known)
        known->listed = true;
}

static void remove_unloaded(void)
{
    make_pass(mark_listed);
    for (struct object *object = objects; object < objects + object_count; object++) {
        if (object->end && !object->listed) {
            __atomic_store_n(&object->end, 0, __ATOMIC_RELEASE);
            libc_notice_unloaded(object->map);
        }
        object->listed = false;
    }
}

static void add_if_new(struct pass *pass, const struct dl_phdr_info *info, struct object *known)
{
    (void)info;
    if (known)
        return;
    size_t index = 0;
    while (index < object_count && objects[index].end)
        index++;
    if (index == MAX_OBJECTS)
        return;
    struct object unpublished = pass->loaded;
    unpublished.end = 0;
    objects[index] = unpublished;
    __atomic_store_n(&objects[index].end, pass->loaded.end, __ATOMIC_RELEASE);
    if (index == object_count)
        __atomic_store_n(&object_count, index + 1, __ATOMIC_RELEASE);
    libc_notice_loaded(pass->loaded.map);
}

static void see_weak_references(struct pass *pass, const struct dl_phdr_info *info,
                                struct object *known)
{
    (void)pass;
    if (!known || known->weak_references_seen)
        return;
    known->weak_references_seen = true;
    unbind_absent_functions(known->map, info);
}

/* This outer iteration only holds the loader's lock, so that all passes see the same list. */
static int update_locked(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    static unsigned long long unloads_seen, loads_seen, loads_started;
    enum objects_change change = *(const enum objects_change *)context;
    if (!objects) {
        void *memory = LIBC(mmap)(NULL, MAX_OBJECTS * sizeof *objects, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED)
            return 1;
        objects = memory;
    }
    if (info->dlpi_subs != unloads_seen)
        remove_unloaded();
    unloads_seen = info->dlpi_subs;
    if (change >= OBJECTS_LOADED && info->dlpi_adds != loads_seen) {
        make_pass(add_if_new);
        loads_seen = info->dlpi_adds;
    }
    if (change == OBJECTS_STARTING && info->dlpi_adds != loads_started) {
        make_pass(see_weak_references);
        loads_started = info->dlpi_adds;
    }
    return 1;
}

void objects_update(enum objects_change change)
{
    LIBC(dl_iterate_phdr)(update_locked, &change);
}
