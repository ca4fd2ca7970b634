/*
 * The dynamic loader's functions, and `syscall`. What most of them do depends on their caller's
 * address or stack, so they are reached by tail calls: see the Makefile.
 */
#include "preload/blocking.h"
#include "preload/children.h"
#include "preload/modules.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>

#include <linux/seccomp.h>

#define OUT_OF_LINE __attribute__((noinline))

/* ---- Looking functions up ---- */

/* The wrapper of that name, where an agent wants dlsym to know of it. */
static void *find_agents_wrapper(const void *handle, const char *name)
{
    struct module module;
    for (const struct agent *agent = runtime.agents; agent; agent = agent->next) {
        if (span_matches_any(span_of(name), agent->symbol_patterns) &&
            module_find((uintptr_t)agent, &module))
            /* An OpenCL loader asks the agent's own library for its layer. */
            return module.map == handle ? NULL : module_symbol(module.map, name, false);
    }
    return NULL;
}

/*
 * A library's handle leads past the wrappers, as it does for ctypes and JNA. A global search finds
 * them, even where the C library is too old to have the function.
 */
static void *find_other_wrapper(const void *handle, const char *name)
{
    const struct link_map *owner;
    void *wrapper = wrapper_find(name, false, &owner);
    if (!wrapper || owner == handle || !is_wrapper_name(name))
        return NULL;
    bool global = handle == RTLD_DEFAULT || handle == RTLD_NEXT;
    return global && calltap_find_next(wrapper, name, false) ? NULL : wrapper;
}

/* True, with the answer in `result`, where dlsym's own would be wrong. */
static bool find_answer(void *handle, const char *name, void **result)
{
    libraries_take_new(BEFORE_FIRST_USE);
    for (const struct agent *agent = runtime.agents; agent; agent = agent->next)
        if (agent->answer_dlsym && agent->answer_dlsym(handle, name, result))
            return true;
    void *wrapper = find_agents_wrapper(handle, name);
    if (!wrapper && !(wrapper = find_other_wrapper(handle, name)))
        return false;
    void *real = calltap_find_next(wrapper, name, false);
    if (handle == RTLD_NEXT && real)
        return false;
    *result = NEXT(dlsym)(handle, name);
    if (*result == wrapper && !real)
        /* Looking beyond ourselves fails, and leaves the dlerror of a missing library. */
        *result = NEXT(dlsym)(RTLD_NEXT, name);
    else if (*result && *result == real)
        *result = wrapper;
    return true;
}

/* Returned by value: a variable whose address is taken would keep dlsym from its tail call. */
struct answer {
    bool given;
    void *result;
};

OUT_OF_LINE static struct answer answer_of(void *handle, const char *name)
{
    void *result = NULL;
    bool given = find_answer(handle, name, &result);
    return (struct answer){given, result};
}

EXPORT void *dlsym(void *restrict handle, const char *restrict name)
{
    struct answer answer = answer_of(handle, name);
    if (answer.given)
        return answer.result;
    return NEXT(dlsym)(handle, name);
}

/* Whether only the loader can answer, since it searches the caller's own scope first. */
OUT_OF_LINE static bool depends_on_caller(const void *handle, const char *name, uintptr_t caller)
{
    static const struct link_map *reported;
    const struct link_map *owner;
    struct module module;
    void *wrapper = wrapper_find(name, false, &owner);
    if ((handle != RTLD_DEFAULT && handle != RTLD_NEXT) ||
        (wrapper && !calltap_find_next(wrapper, name, false)))
        return false;
    if (wrapper && module_find(caller, &module) && module.map != reported) {
        reported = module.map;
        report_unseen_library(module.map->l_name, name,
                              "it was loaded with RTLD_DEEPBIND, and looks them up with dlsym");
    }
    return true;
}

void *dlsym_from_deep_library(void *restrict handle, const char *restrict name)
{
    if (depends_on_caller(handle, name, (uintptr_t)__builtin_return_address(0)))
        return NEXT(dlsym)(handle, name);
    return dlsym(handle, name);
}

/* ---- Loading and unloading ---- */

unsigned calltap_library_loads AT_START;

EXPORT void *dlopen(const char *file, int mode)
{
    if (file && !(mode & RTLD_NOLOAD))
        libraries_expect(file, mode);
    calltap_library_loads++;
    if (!NEXT(dlopen))
        libc_load_dlopen();
    __typeof__(dlopen) *real = NEXT(dlopen);
    return real ? real(file, mode) : NULL;
}

/* Another namespace has a libc of its own, whose calls cannot be passed to the program's. */
OUT_OF_LINE static void report_namespace(const char *file)
{
    int saved_errno = errno;
    bool missing = strchr(file, '/') && !strchr(file, '$') && !file_accessible(file, 0);
    errno = saved_errno;
    if (!missing && process_start())
        report_unseen_library(file, NULL, "dlmopen loaded it into a namespace with no agent");
}

EXPORT void *dlmopen(Lmid_t nsid, const char *file, int mode)
{
    if (file && !(mode & RTLD_NOLOAD) && nsid == LM_ID_BASE)
        libraries_expect(file, mode);
    else if (file && !(mode & RTLD_NOLOAD))
        report_namespace(file);
    return NEXT(dlmopen)(nsid, file, mode);
}

/*
 * The start-up code of every library calls this function, if there is one, when all that came with
 * it is relocated and before its own constructors.
 */
EXPORT void library_starts(void) __asm__("__gmon_start__");
RUNS_AT_START void library_starts(void)
{
    static void (*agents_hook)(void) AT_START;
    static bool sought AT_START;
    if (!sought)
        agents_hook = (void (*)(void))lookup_agents_start_hook();
    sought = true;
    calltap_library_loads++;
    objects_changed(OBJECTS_STARTING);
    libraries_take_new(BEFORE_CONSTRUCTORS);
    if (agents_hook)
        agents_hook();
}

EXPORT int dlclose(void *handle)
{
    libraries_begin_unload();
    int result = NEXT(dlclose)(handle);
    objects_changed(OBJECTS_UNLOADED);
    functions_after_unload();
    libraries_end_unload();
    return result;
}

/* ---- System calls by number ---- */

/*
 * On x86-64 the last argument is on the stack, where a tail call leaves it. To pass it on by name
 * would store it there again, over what may be a shared variable of a caller that gave fewer.
 */
#ifdef __x86_64__
#define IN_REGISTERS 6
#define LAST_ARGUMENT (*(const word *)__builtin_dwarf_cfa())
#else
#define IN_REGISTERS 7
#define LAST_ARGUMENT a6
#endif

typedef word any_syscall(WORDS(IN_REGISTERS, word));

static any_syscall *real_syscall AT_START;

OUT_OF_LINE static word exec_by_number(WORDS(6, word))
{
    return (word)children_exec_by_number((long)a0, (const word[]){a1, a2, a3, a4, a5});
}

OUT_OF_LINE static word futex_by_number(WORDS(6, word), struct origin origin)
{
    return blocking_futex((void *)real_syscall, origin, (const word[]){WORDS(6, )});
}

OUT_OF_LINE static word unusual_syscall(WORDS(IN_REGISTERS, word))
{
    if (!real_syscall)
        real_syscall = (any_syscall *)calltap_find_next(&runtime, "syscall", false);
    if (a0 == SYS_execve || a0 == SYS_execveat)
        return exec_by_number(WORDS(6, ));
    if (a0 == SYS_clone || a0 == SYS_clone3)
        children_before_clone((long)a0, a1);
    /* A sandbox may forbid the system calls that recording a wait makes. libseccomp probes with
     * NULL. */
    if (a0 == SYS_seccomp &&
        (a1 == SECCOMP_SET_MODE_STRICT ? !a2 : a1 == SECCOMP_SET_MODE_FILTER && a3))
        calltap_wait_agent = NULL;
    return real_syscall(WORDS(IN_REGISTERS, ));
}

WRAPPER(wrap_syscall, "syscall", IN_REGISTERS)
{
    if (a0 == SYS_futex && real_syscall && calltap_wait_agent)
        return futex_by_number(a1, a2, a3, a4, a5, LAST_ARGUMENT, ORIGIN);
    if (LIKELY(real_syscall && a0 != SYS_seccomp && a0 != SYS_execve && a0 != SYS_execveat &&
               a0 != SYS_clone && a0 != SYS_clone3))
        return real_syscall(WORDS(IN_REGISTERS, ));
    return unusual_syscall(WORDS(IN_REGISTERS, ));
}
