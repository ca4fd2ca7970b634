/*
 * The program's C library, which may be as old as glibc 2.28. What came later is looked up by name,
 * so that no loader refuses calltap's libraries, and a newer one is used to the full.
 */
#include "preload/modules.h"

#include <dlfcn.h>
#include <pthread.h>

/* Of the int in a thread's descriptor that glibc sets once the process has had a second thread. */
#ifdef __x86_64__
#define MULTIPLE_THREADS_OFFSET 24
#else
#define MULTIPLE_THREADS_OFFSET 0
#endif

/* Tells __libc_dlopen_mode to act as dlopen does. */
#define AS_DLOPEN 0x80000000

/* Before glibc 2.34, libc has only a part of the functions. */
enum part { LIBC, LIBPTHREAD, LIBDL, LIBRT, PART_COUNT };
static const char sonames[PART_COUNT][16] = {"libc.so.6", "libpthread.so.0", "libdl.so.2",
                                             "librt.so.1"};

static const struct link_map *parts[PART_COUNT] AT_START;
static bool started AT_START;

static int start_and_find(uintptr_t address, struct loaded_object *object)
{
    libc_start();
    return started ? calltap_object_finder(address, object) : -1;
}

__typeof__(calltap_object_finder) calltap_object_finder AT_START = start_and_find;
struct threading calltap_threading AT_START = {.flag = "", .when_single = 1};

static bool is_part(const struct link_map *map, enum part part)
{
    uintptr_t soname = dynamic_number(map, DT_SONAME);
    return soname &&
           span_is(span_of((const char *)dynamic_pointer(map, DT_STRTAB) + soname), sonames[part]);
}

/* What was loaded up to libc is never unloaded, and needs no lock. */
const struct link_map *libc_map(void)
{
    for (const struct link_map *map = _r_debug.r_map; map && !parts[LIBC]; map = map->l_next)
        if (is_part(map, LIBC))
            parts[LIBC] = map;
    return parts[LIBC];
}

void libc_notice_loaded(const struct link_map *map)
{
    for (enum part part = LIBPTHREAD; part < PART_COUNT; part++)
        if (is_part(map, part))
            __atomic_store_n(&parts[part], map, __ATOMIC_RELEASE);
}

void libc_notice_unloaded(const struct link_map *map)
{
    for (enum part part = LIBPTHREAD; part < PART_COUNT; part++)
        if (parts[part] == map)
            __atomic_store_n(&parts[part], NULL, __ATOMIC_RELEASE);
}

static void find_threading(void)
{
    /* A program that uses the variable may have a copy, which is then the one that is set. */
    static const char name[] = "__libc_single_threaded";
    const char *in_libc = module_symbol(libc_map(), name, false);
    const char *in_program = in_libc ? module_symbol(_r_debug.r_map, name, false) : NULL;
    if (in_libc) {
        calltap_threading.flag = in_program ? in_program : in_libc;
        return;
    }
    /* If it is clear, this is the first thread, whose descriptor lasts. */
    const char *multiple = (const char *)pthread_self() + MULTIPLE_THREADS_OFFSET;
    if (!*multiple)
        calltap_threading = (struct threading){multiple, 0};
}

void libc_start(void)
{
    if (LIKELY(__atomic_load_n(&started, __ATOMIC_ACQUIRE)) || !libc_map())
        return;
    find_threading();
    void *finder = module_symbol(libc_map(), "_dl_find_object", false);
    if (!finder)
        objects_update(OBJECTS_LOADED);
    __atomic_store_n(&calltap_object_finder, finder ? finder : (void *)objects_find,
                     __ATOMIC_RELEASE);
    __atomic_store_n(&started, true, __ATOMIC_RELEASE);
}

bool libc_finds_objects(void)
{
    libc_start();
    return calltap_object_finder != objects_find;
}

void *libc_symbol(const char *name, bool previous_version)
{
    void *found = NULL;
    libc_start();
    for (enum part part = LIBC; part < PART_COUNT && !found; part++) {
        const struct link_map *map = __atomic_load_n(&parts[part], __ATOMIC_ACQUIRE);
        found = map ? module_symbol(map, name, previous_version) : NULL;
    }
    return found;
}

void *calltap_libc_symbol(const char *name)
{
    return libc_symbol(name, false);
}

bool calltap_is_in_libc(const void *address)
{
    struct loaded_object object;
    if (!calltap_find_object((uintptr_t)address, &object))
        return false;
    for (enum part part = LIBC; part < PART_COUNT; part++)
        if (parts[part] == object.map)
            return true;
    return false;
}

void libc_load_dlopen(void)
{
    static char path[PATH_MAX];
    void *(*load)(const char *file, unsigned mode) = libc_symbol("__libc_dlopen_mode", false);
    const char *libc = libc_map()->l_name;
    size_t directory = (size_t)(span_base_name(span_of(libc)).data - libc);
    if (!load || directory + sizeof *sonames > sizeof path)
        return;
    memcpy(mempcpy(path, libc, directory), sonames[LIBDL], sizeof *sonames);
    if (load(path, RTLD_NOW | RTLD_NODELETE | AS_DLOPEN))
        objects_update(OBJECTS_LOADED);
}
