#include "analysis/locks/calls.h"

#include "common/hash.h"

#define MAX_CACHED_NAME 48

/* The first row that matches counts. */
static const struct {
    const char *functions;
    enum lock_action action;
} actions[] = {
    {"pthread_cond_*wait,cnd_*wait", LOCK_CONDITION},
    {"pthread_barrier_wait,GOMP_barrier*,GOMP_loop_end*,GOMP_sections_end*,__kmpc_*barrier,"
     "omp_barrier",
     LOCK_BARRIER},
    {"pthread_mutex_init,pthread_rwlock_init,pthread_spin_init,mtx_init,omp_init_*", LOCK_CREATE},
    {"pthread_mutex_destroy,pthread_rwlock_destroy,pthread_spin_destroy,mtx_destroy,omp_destroy_*",
     LOCK_DESTROY},
    {"*_unlock,omp_unset_*,GOMP_critical*_end,__kmpc_end_critical", LOCK_RELEASE},
    {"pthread_*lock,mtx_*lock,omp_set_*,omp_test_*,GOMP_critical*_start,__kmpc_critical*",
     LOCK_TAKE},
};

static const struct {
    const char *functions, *kind;
} kinds[] = {
    {"pthread_barrier_*", "barrier"},
    {"pthread_rwlock_*", "rwlock"},
    {"pthread_spin_*", "spin"},
    {"pthread_*,mtx_*,cnd_*", "mutex"},
    {"*_critical*", "omp critical"},
    {"omp_*", "omp lock"},
    {"*", "omp barrier"},
};

static struct lock_call match(struct span name)
{
    struct lock_call call = {0};
    for (size_t i = 0; i < LENGTH(actions) && !call.action; i++)
        if (span_matches_any(name, actions[i].functions))
            call.action = actions[i].action;
    for (size_t i = 0; i < LENGTH(kinds) && call.action && !call.kind; i++)
        if (span_matches_any(name, kinds[i].functions))
            call.kind = kinds[i].kind;
    call.shared = span_matches_any(name, "*rdlock");
    call.tries = span_matches_any(name, "*_try*,omp_test_*");
    call.gives_up = call.tries || span_matches_any(name, "*_timed*lock,*_clock*lock");
    return call;
}

/* With stacks, tens of thousands of sites have the same few names. */
static struct lock_call match_cached(struct span name)
{
    static __thread struct cached {
        char name[MAX_CACHED_NAME];
        struct lock_call call;
    } cache[64];
    struct cached *cached = &cache[hash_bytes(name.data, name.size) % LENGTH(cache)];
    if (name.size == 0 || name.size >= MAX_CACHED_NAME)
        return match(name);
    if (!span_is(name, cached->name)) {
        *(char *)mempcpy(cached->name, name.data, name.size) = '\0';
        cached->call = match(name);
    }
    return cached->call;
}

struct lock_call lock_call_of(const struct function *function)
{
    struct span name = span_of(function->name);
    bool of_pthread = strcmp(function->api, "pthread") == 0;
    struct lock_call call = {0};
    if (of_pthread && function->fact && span_is(name, "contended") &&
        function_parameter(function, "site") == 1)
        call.action = LOCK_CONTENDED;
    if (!function->fact && (of_pthread || strcmp(function->api, "openmp") == 0))
        call = match_cached(name);
    call.parameter = of_pthread && !function->fact ? call.action == LOCK_CONDITION
                                                   : function_parameter(function, "lock");
    return call;
}
