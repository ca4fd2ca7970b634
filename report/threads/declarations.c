#include "report/calls/call_stacks.h"
#include "report/threads/locks.h"

static const struct column locks[] = {
    PROCESS_COLUMNS,
    OF_PROCESS,
    TEXT("lock", KEY, "The name of a global or static lock; empty for the others"),
    TEXT("kind", KEY,
         "`mutex`, `rwlock`, `spin`, `barrier`, `omp critical`, `omp lock`, `omp barrier`, `python "
         "gil`, `python lock`, `java monitor`, `java lock` or `futex`"),
    TEXT("site", KEY,
         "Where it was taken. For a named lock, the site that waited longest, or else took it "
         "most"),
    TEXT("module", KEY, "The executable, library or script of that site"),
    INTEGER("tid", OPTIONAL_KEY, "The thread that took it"),
    TEXT("taken_at", OPTIONAL_KEY, "Each of a named lock's sites"),
    OF_STACK,
    MERGED("acquisitions", WHOLE_SUM("acquisitions"),
           "Times that it was taken, also after a condition wait. For a barrier, arrivals"),
    INTEGER("contended", MEASURE,
            "Calls that found it held and waited, until they got it or timed out"),
    INTEGER("wait_ns", MEASURE, "The time in those calls, or at the barrier"),
    MERGED("max_wait_ns", "max(max_wait_ns)", "The longest of them"),
    MERGED("hold_ns", "iif(max(hold_unknown), NULL, sum(hold_ns))",
           "How long it was held, without condition waits. Each reader's time counts"),
    MERGED_TEXT("holder_site", "heaviest(holder_site, blamed_ns)",
                "Where the holders that caused most of the waiting took it; in Python and Java and "
                "for a futex, where they released it"),
    MERGED("holder_tid", "heaviest(holder_tid, blamed_ns)",
           "The thread that caused most of it; empty when very many share the blame"),
    MERGED("failed_tries", WHOLE_SUM("failed_tries"), "Calls such as `trylock` that found it held"),
    MERGED("condition_ns", WHOLE_SUM("condition_ns"),
           "Idle time: in condition waits that had let go of it, or on a futex that is no lock"),
    {0},
};

static const struct table tables[] = {
    {"locks", "named lock, or unnamed locks of one site", locks,
     "SELECT p.*, host, pid, rank, program, job, coalesce(wait_site, own.site) AS "
     "taken_at, " STACK_OF_PART ","
     " coalesce(main.site, wait_site, own.site) AS site, coalesce(main.module, site_module) AS "
     "module"
     " FROM lock_parts p JOIN sites own USING (process, site_id)" WITH_WAIT_SITE
     " LEFT JOIN lock_sites main USING (process, variable, kind)" WITH_PROCESS,
     "wait_ns DESC, hold_ns DESC", .gaps = GAP_EVENTS | GAP_FACTS,
     .notes = "Locks on the heap or a stack, and those of a stripped binary, have a row for "
              "each site that takes them. `--group-by taken_at` splits a named lock by site. A "
              "call that was slow only because its thread was preempted is not `contended`. A "
              "recursive lock's hold counts once. Each wait is shared among the holds that "
              "overlap it, and the largest share names the holder.\n"
              "OpenMP's critical sections are named `critical` or `critical(NAME)`, its locks "
              "by their variables, and its barriers by their sites. `omp barrier` includes the "
              "end of a `for`, `sections` or `single`, and the tasks that ran meanwhile.\n"
              "`python gil` has one row for each process. `python lock` is `Lock` and `RLock`, "
              "of `threading` and `multiprocessing`, and its holder may be in another process. "
              "`java monitor` is `synchronized`, and `java lock` is `ReentrantLock`, "
              "`ReentrantReadWriteLock` and `StampedLock`. `futex` is a sleep of over about 100 "
              "µs, which counts as a wait for a lock if its stack has a function such as "
              "`lock_contended`, and otherwise as `condition_ns`. All these are seen only when "
              "a thread sleeps for them, so `acquisitions` and `hold_ns` are empty."},
    {0},
};

static const struct rule rules[] = {
    {"lock_order", .fix = FIX_ERROR,
     .help = "Threads took up to 6 locks in orders that could deadlock. Orders that a common "
             "outer lock keeps apart are not reported, nor is an inner lock that was only "
             "tried, or one that was destroyed or initialised again in between"},
    {"lock_contention", FIX_NO_WAIT,
     "SELECT DISTINCT iif(of_holder, holder_site, label),"
     " iif(subject = 'GIL', 'pthread_cond_*', 'pthread_*,mtx_*,sem_*,futex,omp_*,GOMP_*,__kmpc_*')"
     " FROM (SELECT subject, holder_site,"
     "  coalesce(wait_site, s.site) AS label, f.site, lock = subject AS is_named FROM f"
     "  JOIN lock_parts USING (process) JOIN sites s USING (process, site_id)" WITH_WAIT_SITE "),"
     " (SELECT 0 AS of_holder UNION SELECT 1) WHERE coalesce(is_named, label = site)",
     .is_wait = true, .is_lock = true, .blames_path = true,
     .help = "The waits for a lock reach 1 ms and 1% of the process's time. It saves at most "
             "what idle CPUs could take over, and where none is idle it is a symptom of "
             "`oversubscribed`. Barriers, conditions, semaphores, joins and a JVM's own locks "
             "never count"},
    {0},
};

const struct topic threads_topic = {
    tables,       locks_begin,    {lock_facts, .take = locks_take}, locks_fill,
    locks_finish, .rules = rules, .summary = threads_summary,       .pictures = threads_pictures,
};
