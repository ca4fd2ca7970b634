/*
 * Python and Java in the traced process. A call from either gets the id of its managed stack into
 * the top of its origin's address, so each line has sites of its own, and the ordinary path finds
 * them as it does any other. All of this keeps the promises of agent.h.
 */
#ifndef CALLTAP_PRELOAD_MANAGED_H
#define CALLTAP_PRELOAD_MANAGED_H

#include "formats/trace/handoff_facts.h"
#include "languages/cpython.h"
#include "languages/hotspot.h"
#include "preload/agent.h"

/* ---- For the agents that record calls ---- */

/* The calls of libc's that a language's locks are made of. */
enum lock_step {
    STEP_NONE,
    STEP_TRY, /* these three are a semaphore's */
    STEP_POST,
    STEP_WAIT,
    STEP_CONDITION,
    STEP_TIMED_CONDITION,
    STEP_SIGNAL,
};

/* One such call, on its way. */
struct handoff {
    struct origin origin;
    uint64_t object, mutex; /* its arguments */
    const struct managed_language *language;
    uint64_t lock;       /* for the fact, if that is not `object` */
    uint64_t held_since; /* for a release */
    enum lock_step step : 8;
    enum handoff_kind kind : 8; /* HANDOFF_NONE for a call that has no fact */
    bool is_counted;            /* among the waiters of `object` */
    bool tracks_holder;         /* `object`, plus 1, is among the held locks of its holder */
};

#pragma GCC visibility push(default)

/* Those whose runtime the process has loaded, as bits. */
extern unsigned calltap_languages;

/* The threads that wait for one of their locks now. */
extern unsigned calltap_lock_waiters;

struct origin calltap_managed_origin(const struct agent *agent, struct origin origin);

/*
 * These go around a call and its record, with the origin, the arguments and `step` filled. The call
 * is to be entered with the origin that the first leaves in `handoff`.
 */
void calltap_handoff_begin(struct handoff *handoff);
void calltap_handoff_end(const struct handoff *handoff, const struct call *call, bool succeeded);

#pragma GCC visibility pop

/* What an agent records a call with, to have its site in the user's language. */
ALWAYS_INLINE struct origin managed_origin(const struct agent *agent, struct origin origin)
{
    return LIKELY(!calltap_languages) ? origin : calltap_managed_origin(agent, origin);
}

/* ---- For the agents of languages, which are linked into the runtime ---- */

struct managed_walk {
    union {
        struct {
            uint64_t next;
            struct python_frame frame;
        } python;
        struct {
            struct hotspot_cursor cursor;
            struct java_frame frame;
        } java;
    };
    bool is_whole; /* once it has ended */
};

/* What a frame says of a wait that is made inside it. The innermost that says anything decides. */
enum lock_verdict { VERDICT_NONE, VERDICT_LOCK, VERDICT_IDLE };

/* How much of a stack is stored: the user's line alone, the frames near that, or all. */
enum managed_reach { REACH_LINE, REACH_CALLERS, REACH_ALL };

#define NO_MANAGED_FRAMES 1 /* no entry of known_stacks.h is this small */

struct managed_language {
    enum language id;
    bool is_ever_unloaded;
    /* In a section, before the module's constructors. True if it is the runtime, and can be read.
     */
    bool (*adopt)(const struct link_map *map, const struct exports *exports);

    /* False where the thread has no frames of the language. */
    bool (*begin)(struct managed_walk *walk, struct origin origin);
    /* Moves to the next frame, the innermost at first, and returns its key; or 0 after the last. */
    uint64_t (*next)(struct managed_walk *walk);
    /* The entry of the thread's stack, 0 for a new one, or NO_MANAGED_FRAMES: see known_stacks.h.
     */
    uint64_t (*find_known)(const uint64_t *known, struct origin origin, enum managed_reach reach);
    /* In a section. As hotspot_describe. */
    bool (*describe)(const struct managed_walk *walk, struct memory *memory, unsigned depth,
                     struct managed_frame *frame);
    enum lock_verdict (*judge)(const struct managed_frame *frame, enum managed_owner owner,
                               bool is_innermost);

    /* False unless the call is its runtime's. The second is optional. */
    bool (*begin_lock_call)(struct handoff *handoff);
    void (*end_lock_call)(const struct handoff *handoff, const struct call *call, bool succeeded);

    /* The runtime fills these. */
    uintptr_t start, size;
    const struct link_map *map;
    bool may_be_unloaded;
};

static inline bool is_runtimes_code(const struct managed_language *language, uintptr_t address)
{
    return code_address(address) - language->start < language->size;
}

/* From a constructor. */
void managed_register(struct managed_language *language);

extern struct managed_language *registered_languages[LANGUAGE_COUNT];

/* The language of that id while its runtime is loaded, and else NULL. */
static inline const struct managed_language *managed_language(enum language id)
{
    return __atomic_load_n(&calltap_languages, __ATOMIC_ACQUIRE) >> id & 1
               ? registered_languages[id]
               : NULL;
}

/* The symbols of a module. The program's own copy of a variable comes first, as for the loader. */
struct module_exports {
    struct exports exports;
    const struct link_map *map;
};
struct module_exports exports_of(const struct link_map *map);

/* This process's memory, which is read only where the kernel says that it can be. */
struct checked_memory {
    struct memory memory;
    uintptr_t readable[16];
};
struct checked_memory checked_memory(void);

struct managed_stack {
    uint16_t id; /* 0 where there is none */
    bool waits_for_lock;
};

struct managed_stack managed_stack_of(struct origin origin, enum managed_reach reach);

/* Gives the handoff's origin its managed stack. True if a wait there is for a lock. */
bool handoff_locate(struct handoff *handoff, enum managed_reach reach);

/* For a call that is about to wait for a lock of that kind. */
void handoff_wait(struct handoff *handoff, enum handoff_kind kind);

/* For a call that is about to wake. True, with `kind` and `held_since` set, if anybody waits. */
bool handoff_find_waiters(struct handoff *handoff);

/* These go around the wake of a futex and its record. Meanwhile, the third gives that tid. */
void handoff_begin_wake(const struct handoff *handoff, int tid);
void handoff_end_wake(const struct handoff *handoff, int tid);
int handoff_waker(const struct handoff *handoff);

/* After handoff_wait, once the call has returned. */
void handoff_end_wait(const struct handoff *handoff, uint64_t end, bool woken);

/* Gives a thread its whole name in the language, which outlasts the kernel's short one. */
void thread_named_by_language(int tid, const char *name);

/* Finds the registers of the innermost caller whose code is in no module. */
bool find_generated_caller(struct hotspot_cursor *cursor);

/* ---- For the runtime ---- */

/* In a section, for a module that has just been loaded. */
void managed_module_loaded(const struct link_map *map);

/* These go around dlclose. */
void managed_begin_unload(void);
void managed_end_unload(void);

#endif
