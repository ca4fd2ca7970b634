/*
 * What an agent gets from the runtime. recorder.h has the ordinary path, for agents that inline it.
 *
 * Unless its comment says otherwise, each function here
 *  - keeps errno, calls no malloc, and is no cancellation point;
 *  - may be used from a signal handler, and may be left by a longjmp out of one, or by asynchronous
 *    cancellation, without leaving a lock held;
 *  - needs a few hundred bytes of the caller's stack. The rest of its work is a section.
 * Its first use for a function, site, text or thread may make system calls, map memory, and wait
 * for a lock that another thread's section holds.
 */
#ifndef CALLTAP_PRELOAD_AGENT_H
#define CALLTAP_PRELOAD_AGENT_H

#include "common/settings.h"
#include "common/system.h"
#include "formats/trace/entry.h"
#include "preload/recorder.h"
#include "preload/wrapper.h"

#include <errno.h>
#include <link.h>

/*
 * For the small variables that every process touches as it starts or ends. Together they fill one
 * page, where each would else cost a page fault of its own among the large ones.
 */
#define AT_START __attribute__((section(".data.start")))

/* The same for an agent's `start`, which then lies beside the constructors. */
#define RUNS_AT_START __attribute__((section(".text.startup")))

#pragma GCC visibility push(default)

struct agent {
    const char *name;  /* the `api` column */
    uint32_t category; /* of its records, which other agents may share */
    /* The AGENT_BITs that each choose it, or 0 for an agent that records whenever it is loaded. */
    uint32_t chosen_by;
    /* Inside its calls, those from elsewhere are hidden: all but the executable's, the caller's
     * module's and callbacks'. */
    bool opaque;
    /* Names for which dlsym gives the agent's wrapper, or nothing where the library is absent. */
    const char *symbol_patterns;
    /* All hooks are optional. The first three run inside a section. */
    void (*start)(const struct settings *settings); /* also in a forked child */
    void (*before_threads)(void);                   /* before the process gets a second thread */
    void (*write_counters)(struct entry *entry);    /* at exit and exec */
    void (*thread_started)(void);                   /* on each new thread; it may record */
    void (*before_end)(void);                       /* at exit and exec; it may record */
    bool (*answer_dlsym)(void *handle, const char *name, void **result); /* true if it did */
    /* For an opaque agent whose library runs code that it was never given as a callback. */
    bool (*is_library_code)(uintptr_t address);
    struct agent *next;
};

/*
 * Only from a constructor, and only needed for the hooks and `symbol_patterns`. Wrappers work
 * before it has run. False where nothing is recorded.
 */
bool calltap_register(struct agent *agent);

static inline bool agent_is_chosen(const struct agent *agent, const struct settings *settings)
{
    return !agent->chosen_by || agent->chosen_by & settings->agents;
}

/* Whether the process is traced, and the agent chosen. */
bool calltap_records(const struct agent *agent);

/* ---- The C library, which may be as old as glibc 2.28. None of these takes a lock. ---- */

/* It has the layout of glibc's struct dl_find_object. */
struct loaded_object {
    uint64_t flags;
    uintptr_t start, end;
    const struct link_map *map;
    const void *eh_frame; /* its PT_GNU_EH_FRAME, or NULL */
    uint64_t reserved[7];
};

/* _dl_find_object, or what stands in for it. */
extern int (*calltap_object_finder)(uintptr_t address, struct loaded_object *object);

/* The object that holds `address`. False when none does, or while it is being relocated. */
static inline bool calltap_find_object(uintptr_t address, struct loaded_object *object)
{
    return calltap_object_finder(address, object) == 0;
}

/* These take an older glibc's libpthread, libdl and librt for parts of libc. */
bool calltap_is_in_libc(const void *address);
void *calltap_libc_symbol(const char *name); /* or NULL */

extern struct threading {
    const char *flag;
    char when_single;
} calltap_threading;

/* As __libc_single_threaded. */
static inline bool is_single_threaded(void)
{
    return *calltap_threading.flag == calltap_threading.when_single;
}

/* ---- Functions ---- */

/* Completes a zeroed `function`. A prototype is described in formats/trace/prototype.h. */
void calltap_describe(struct function *function, const struct agent *agent, const char *prototype);

/* The position of the first parameter that matches one of the comma-separated patterns, or -1. */
int calltap_parameter(const char *prototype, const char *patterns);

/*
 * The definition that comes after the object which holds `inside`, or the very first for NULL.
 * `previous_version` asks for the one that old binaries bind to. NULL when there is none. For a
 * name that libc lacks it takes the loader's lock, and so is not for signal handlers, nor for use
 * with a lock held. The same holds for calltap_resolve.
 */
void *calltap_find_next(const void *inside, const char *name, bool previous_version);

/* Whether the object that holds `address` exports it under that name. */
bool calltap_defines(const void *address, const char *name);

/* Whether the object that holds `address` exports anything under that name. */
bool calltap_exports(uintptr_t address, const char *name);

/* The loader relocates an object's dynamic tags in place, except where they are read-only. */
static inline void *dynamic_address(const struct link_map *map, const ElfW(Dyn) * tag)
{
    return (void *)(tag->d_un.d_ptr + (tag->d_un.d_ptr < map->l_addr ? map->l_addr : 0));
}

/*
 * Describes `function`, and sets its `real` until that library is unloaded. The symbol is `prefix`
 * and the prototype's name. NULL when no loaded library has it.
 */
void *calltap_resolve(struct function *function, const struct agent *agent, const char *prototype,
                      const char *prefix, bool previous_version);

static inline void *function_real(const struct function *function)
{
    return __atomic_load_n(&function->real, __ATOMIC_ACQUIRE);
}

/* ---- Calls ---- */

/*
 * These go around the real call. They turn `arguments` into `values`, by storing texts and sizes
 * before it, and reading `out` parameters after it. `flags` are RECORD_FAILED, and RECORD_POLLS for
 * a fruitless poll. Those pointers are trusted. A call may be left on another thread than it was
 * entered on, or never. In a signal handler that has cut into a record, it is only counted; inside
 * a section, it is ignored.
 */
void calltap_enter(struct call *call, struct function *function, struct origin origin,
                   const word *arguments, uint64_t *values);
void calltap_leave(struct call *call, const word *arguments, uint64_t *values, uint64_t result,
                   uint32_t flags);

/*
 * An agent may instead inline the ordinary path of recorder.h, and come here when frame_store will
 * not do. `last_value`, unless 0, replaces the last of the frame's.
 */
void calltap_leave_frame(struct function *function, uintptr_t stack, uint64_t end, uint64_t result,
                         uint32_t flags, uint64_t last_value);

static inline bool call_is_counted(const struct call *call)
{
    return call->mode == CALL_RECORDED || call->mode == CALL_TALLIED;
}

/*
 * A call that takes no frame, since it outlasts the function that begins it or takes no time. The
 * first sets both its times to now, and is false when it is not to be recorded. The second is only
 * for one that is, on the same thread and in the same process.
 */
bool calltap_begin_span(struct call *call, struct function *function, struct origin origin);
void calltap_end_span(const struct call *call, const uint64_t *values);

/* Whether a call comes from an agent, a driver's own thread, or a library inside a traced call. */
bool calltap_is_hidden(struct origin origin);

/* For an open call that found a lock held. Takes its stack now, and not once it has the lock. */
void calltap_expect_wait(struct call *call);

/* After an unlock. Empties a buffer that is nearly full, which else happens under a lock. */
void calltap_flush_while_unlocked(void);

/* Says what the open call is blocked on, for `pending`. */
void calltap_waits_for(const struct call *call, enum wait_kind kind, uint64_t object);

/*
 * Records what a call did besides returning, such as the message that it sent. It takes the site
 * and times of `call`, which has been left. With NULL, it has no site and happens now. Inside a
 * section, or a handler that has cut into a record, it is counted as dropped. One that
 * `takes_stack` must be recorded before the wrapper of `call` returns.
 */
void calltap_fact(struct function *fact, const struct call *call, const uint64_t *values);

/*
 * The agent's own calls into a library go between these, in one function or those that it calls. No
 * call is recorded meanwhile, but for the executable's and callbacks'. The second restores errno.
 */
struct own_work {
    uint64_t began;
    uintptr_t outer;
    int saved_errno;
};

/* Work that is `timed` counts as the cost of tracing, for two more readings of the clock. */
ALWAYS_INLINE struct own_work own_work_begin(bool timed)
{
    uintptr_t outer = calltap_thread.own_work;
    calltap_thread.own_work = outer ? outer : (uintptr_t)__builtin_dwarf_cfa();
    return (struct own_work){timed && !outer && calltap_recorder.epoch ? recorder_now() : 0, outer,
                             errno};
}

void calltap_add_overhead(uint64_t began);

static inline void own_work_end(struct own_work work)
{
    calltap_thread.own_work = work.outer;
    if (work.began)
        calltap_add_overhead(work.began);
    errno = work.saved_errno;
}

/*
 * Runs `work` as a section: on a 64 KiB stack of the runtime's, with signals and cancellation held
 * back, no call recorded, and errno kept. It costs two system calls, or none inside another
 * section. `work` must not run the program's code, start a thread or a process, or wait for long.
 */
void calltap_section(void (*work)(void *context), void *context);

/* Go around code that holds a lock across cancellation points. The second may act on a request. */
struct cancellation {
    int type, state;
};
struct cancellation calltap_hold_cancellation(void);
void calltap_allow_cancellation(struct cancellation before);

/*
 * A lock that is no traced call, and not recursive. Zeroed, it is free. Asynchronous cancellation
 * waits until it is released. A thread that finds it held by itself, or by a thread that is gone,
 * takes it over. Outside a section, a signal handler may so find the guarded data half changed.
 */
void calltap_lock(int *lock);
void calltap_unlock(int *lock);

/* Runs `prepare` as a section unless `done`, and sets that. Other threads wait. It does not nest.
 */
void calltap_once(bool *done, void (*prepare)(void));

/* ---- Callbacks, of at most so many integers or pointers ---- */

#define CALLBACK_ARGUMENTS 7

/* Sets the agent's own state aside, around calltap_run_callback. */
typedef word callback_runner(void *function, const word *arguments);

/*
 * What the library that holds `library` is to get for a callback of the program's: a function that
 * leads to `runner`, and lasts for ever. Constants, the library's own functions and stand-ins come
 * back as they are. So does any callback past the 256th, after a note.
 */
word calltap_stand_in(word function, const void *library, callback_runner *runner);

/* The callback that a stand-in is for. Anything else comes back as it is. */
word calltap_callback_behind(word stand_in);

/* Runs it as the program's code: no outer call or own work hides what it calls. */
word calltap_run_callback(void *function, const word *arguments);

/* The origin's address; or where a callback has ended in a jump, one in that callback. */
uintptr_t calltap_caller_of(struct origin origin);

/* It grows at each dlopen, and as each library starts. */
extern unsigned calltap_library_loads;

/* ---- Stacks ---- */

enum code_owner { OWNER_PROGRAM, OWNER_RUNTIME, OWNER_CALLTAP };

/*
 * Moves a call's site out of libc and the languages' runtimes, to the code that called them.
 * Returns whose that code is; the site stays unless it is the program's.
 */
enum code_owner calltap_find_caller(struct origin *origin);

/* ---- Definitions ---- */

/*
 * The id of these bytes, of which the first 1,024 are stored. Equal bytes mostly get the same id,
 * but not always. UNKNOWN_BLOB when they cannot be stored.
 */
uint32_t calltap_blob(const void *bytes, size_t size);
uint32_t calltap_text(const char *text);

void calltap_define_constant(const char *set, uint64_t value, const char *name);
void calltap_name_errno(int number); /* once, in the set `errno` */
void calltap_define_rank(unsigned rank, unsigned size, const char *job);

/* `identity` is the same in all its members, and 0 for MPI_COMM_WORLD. */
void calltap_define_communicator(uint32_t id, uint64_t identity, unsigned size);

/* ---- Threads and the process ---- */

/* Before a thread is created, and first thing on the new one. Their hooks keep no promise above. */
void calltap_before_thread(void);
void calltap_thread_started(uintptr_t routine, size_t stack_size); /* a size of 0 is unknown */
void calltap_thread_named(int tid, const char *name);

/* False in a child of vfork. It costs a system call. */
bool calltap_is_own_process(void);

/* A remark for the `note` column of `processes`. */
void calltap_note(const char *text);

/* True once in each process, for a zeroed variable that nothing else uses. */
bool calltap_is_first(uint32_t *last_process);

/* A note for a limit that has been reached: once in each process, for each use of the macro. */
#define NOTE_ONCE(text) \
    do { \
        static uint32_t last_process_; \
        if (calltap_is_first(&last_process_)) \
            calltap_note(text); \
    } while (0)

/* Counts a call or a fact that an agent could not record: OMITTED_UNCOUNTED or OMITTED_FACT. */
void calltap_count_dropped(enum omission why);

/* Shared memory of a file, or private for fd -1, which mlockall leaves out. NULL on failure. */
void *calltap_map(int fd, uint64_t offset, size_t size);
void calltap_unmap(void *memory, size_t size);

/* Says, once in the run, that a counter could not be had. */
void calltap_unmeasured(const char *event, bool requested, const char *reason);

/* Says that a function of --call is missing from the run, until any process says it is `found`. */
void calltap_sought(unsigned number, const char *name, bool found);

/* The process's own pause, and whether that and the run's window let calls be recorded now. */
void calltap_set_paused(bool paused);
bool calltap_is_recording(void);

/* Moves a descriptor out of the program's way where it can, and returns its number. */
int calltap_keep_descriptor(int fd);

#pragma GCC visibility pop

#endif
