/* How the runtime follows the objects that the dynamic loader maps and unmaps. */
#ifndef CALLTAP_PRELOAD_MODULES_H
#define CALLTAP_PRELOAD_MODULES_H

#include "preload/runtime.h"

/* One version of one file. Zeroed, it is unknown. */
struct file_identity {
    uint64_t device, inode, modified_ns;
};

/* A module that dlopen has loaded. Forked children inherit these. */
struct library {
    uintptr_t start;
    struct file_identity file; /* as it was when it was loaded */
    bool copied;               /* into the run */
};

/* ---- lookup.c ---- */

/* The value of a dynamic tag, or 0; and the same for one that holds an address. */
uintptr_t dynamic_number(const struct link_map *map, int tag);
const void *dynamic_pointer(const struct link_map *map, int tag);

/* The definition that a reference to this version of `name` would bind to, or NULL. */
void *module_versioned_symbol(const struct link_map *map, const char *name, const char *version);

/* The version that the module wants of the symbol at `index` of its table, or NULL for none. */
const char *module_wanted_version(const struct link_map *map, size_t index);

/* Counts the modules that the program started with, and finds calltap's own among them. */
void lookup_start(void);
size_t lookup_startup_count(void);

/* calltap's function of that name, or NULL. `owner` is set to the library that has it. */
void *wrapper_find(const char *name, bool previous_version, const struct link_map **owner);

/* Whether calltap's function of that name stands in for another library's. */
static inline bool is_wrapper_name(const char *name)
{
    return !span_matches_any(span_of(name), "calltap_*,__gmon_start__,__asan_*");
}

/* The __gmon_start__ of the call agent, which the runtime's own stands in front of, or NULL. */
void *lookup_agents_start_hook(void);

/* ---- libc.c ---- */

/* Looks at the C library, unless that has been done. It works before the runtime has started. */
void libc_start(void);

const struct link_map *libc_map(void);

/* As calltap_libc_symbol, with the choice of version that module_symbol has. */
void *libc_symbol(const char *name, bool previous_version);

/* Whether glibc has _dl_find_object. If not, the functions of objects.c stand in for it. */
bool libc_finds_objects(void);

/* For objects.c to tell of each object, which may be libpthread or the like. */
void libc_notice_loaded(const struct link_map *map);
void libc_notice_unloaded(const struct link_map *map);

/* Loads libdl, for calltap's own use of dlopen in a program that has none. It allocates. */
void libc_load_dlopen(void);

/* ---- objects.c ---- */

/* Each includes those before it. */
enum objects_change {
    OBJECTS_UNLOADED,
    OBJECTS_LOADED,
    OBJECTS_STARTING, /* all are relocated, and the new ones have not run yet */
};

/* It takes the loader's lock. */
void objects_update(enum objects_change change);

/* 0, or -1 where no object holds the address. */
int objects_find(uintptr_t address, struct loaded_object *found);

/* Counts the table as the recorder's own memory. */
void objects_adopt_memory(void);

static inline void objects_changed(enum objects_change change)
{
    if (!libc_finds_objects())
        objects_update(change);
}

/* ---- libraries.c ---- */

void libraries_after_fork(void);

/* Before each dlopen that may load something. */
void libraries_expect(const char *file, int mode);

/* When the outcome of a thread's last dlopen is looked at. */
enum load_stage {
    BEFORE_CONSTRUCTORS,
    BEFORE_FIRST_USE, /* the constructors have run, and the program asks for a symbol */
    AFTER_USE,
};

/* Takes in what the thread's last dlopen has loaded, unless that has been done. */
void libraries_take_new(enum load_stage stage);

/* The same as the program ends, where that can still tell of unseen calls. */
void libraries_at_end(void);

/* These go around dlclose. */
void libraries_begin_unload(void);
void libraries_end_unload(void);

/* The next two need definitions_lock. From now on, every module is defined as it is loaded. */
void libraries_define_all(void);

/* NULL for a module that dlopen did not load. */
struct library *library_of(const struct module *module);

/* ---- modules.c: with definitions_lock held, in a process that has its trace ---- */

/* As module_id, with no site in it. `loaded` is a raw time, or 0 where that is not known. */
uint16_t module_define(const struct module *module, uint64_t loaded);

/* Ends the modules that are no longer mapped, and any whose addresses `successor` has taken. */
void modules_end_unloaded(const struct module *successor);

/* ---- sites.c ---- */

/* Keeps the module's sites from being found until it is loaded again. */
void sites_suspend(uint16_t module);

/* ---- binaries.c: with definitions_lock held, or as the process starts ---- */

struct bytes mapped_build_id(const struct module *module);

/* The absolute path of the file that was mapped. It lasts until the next call. */
const char *mapped_path(const struct module *module);

/* The program's path as it was started, which is not the kernel's after `ld.so PROGRAM`. */
const char *mapped_program_name(void);

/* Fills in a library that has just been loaded, and copies its file if that is unlikely to last. */
void binary_loaded(const struct module *module, struct library *library);

/* For a module that has a site. The name of its copy in the run, made now if need be, or NULL. */
const char *binary_used(const struct module *module, struct library *library);

/* The name that a copy of it has. It lasts until the next call. */
const char *binary_copy_name(const struct module *module, const struct file_identity *file);

/* ---- rebinding.c ---- */

/*
 * Points the calls of a library that was loaded with RTLD_DEEPBIND, and of those that came with it,
 * at the wrappers. The caller is inside dl_iterate_phdr. `late` says that some may have been made.
 */
void rebind_deep_library(const struct link_map *root, bool late);

/*
 * Makes the module's weak references NULL, as they are without calltap, where they have found a
 * wrapper with no function behind it. The caller is inside dl_iterate_phdr.
 */
void unbind_absent_functions(const struct link_map *map, const struct dl_phdr_info *info);

/* Says that a library's calls of `function`, or of any for NULL, are unseen, and why. */
void report_unseen_library(const char *path, const char *function, const char *reason);

/* ---- loader.c ---- */

/* Stands in for dlsym in such a library. */
void *dlsym_from_deep_library(void *restrict handle, const char *restrict name);

#endif
