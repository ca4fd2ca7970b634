/*
 * Finding CPython in the process, and walking the calling thread's frames. That needs no GIL. A
 * walk hashes the frames' code objects and instructions, and only a new stack has its names read.
 */
#include "agents/python/python.h"
#include "preload/known_stacks.h"

struct cpython python;
static void *(*this_threads_state)(void);

RUNS_AT_START static bool adopt(const struct link_map *map, const struct exports *exports)
{
    (void)map;
    if (!exports->find(exports, CPYTHON_MARK) && !exports->find(exports, "PyPy_GetVersion"))
        return false;
    this_threads_state = (void *(*)(void))exports->find(exports, "PyGILState_GetThisThreadState");
    if (this_threads_state && cpython_open(&python, NULL, exports))
        return true;
    NOTE_ONCE("its sites are native: calltap reads CPython " CPYTHON_VERSIONS
              " with the GIL, and this is another Python");
    return false;
}

static bool begin(struct managed_walk *walk, struct origin origin)
{
    (void)origin;
    const uint64_t state = (uintptr_t)this_threads_state();
    walk->python.next = state ? cpython_top_frame(&python, NULL, state) : 0;
    walk->is_whole = true;
    return walk->python.next != 0;
}

static uint64_t next(struct managed_walk *walk)
{
    while (walk->python.next)
        if (cpython_read_frame(&python, NULL, &walk->python.next, &walk->python.frame))
            return cpython_key(&python, NULL, &walk->python.frame);
    return 0;
}

__attribute__((flatten)) static uint64_t find_known(const uint64_t *known, struct origin origin,
                                                    enum managed_reach reach)
{
    return known_stack_of_thread(known, origin, reach, begin, next);
}

static bool describe(const struct managed_walk *walk, struct memory *memory, unsigned depth,
                     struct managed_frame *frame)
{
    return depth == 0 && cpython_describe(&python, memory, &walk->python.frame, frame);
}

struct managed_language python_language AT_START = {
    .id = LANGUAGE_PYTHON,
    .is_ever_unloaded = true,
    .adopt = adopt,
    .begin = begin,
    .next = next,
    .find_known = find_known,
    .describe = describe,
    .judge = python_judge,
    .begin_lock_call = python_begin_lock_call,
    .end_lock_call = python_end_lock_call,
};

__attribute__((constructor)) static void load(void)
{
    managed_register(&python_language);
}
