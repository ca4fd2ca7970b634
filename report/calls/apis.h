/* The traits of each API, by which the summary, the exports and the page treat its calls. */
#ifndef CALLTAP_REPORT_CALLS_APIS_H
#define CALLTAP_REPORT_CALLS_APIS_H

#include "report/database/database.h"

/* What a thread is doing while it is in a call. */
enum api_time {
    TIME_IN_API,
    TIME_IN_OWN_CODE, /* the call marks or wraps the program's own work */
    TIME_BY_FUNCTION, /* it waits for a lock, is idle, or else runs own code */
};

/* The programming models that trace formats tell apart. */
enum paradigm {
    PARADIGM_OTHER,
    PARADIGM_MPI,
    PARADIGM_OPENCL,
    PARADIGM_PTHREAD,
    PARADIGM_OPENMP,
    PARADIGM_USER
};

/* Among the rows of a main thread's time. Own code is 0. */
enum { POSITION_OF_LOCKS = 30, POSITION_OF_OTHERS = 60, POSITION_OF_IDLE = INT32_MAX };

struct api {
    const char *name;
    enum api_time time;
    const char *label; /* the summary's words for TIME_IN_API */
    int position;      /* of that row */
    enum paradigm paradigm;
    const char *tone; /* its colour on the page */

    bool marks_main_thread; /* a process's main thread is the one that spends most in it */
    bool is_plumbing;       /* libraries' threads use it too, so the page may fold those away */
    bool is_asked_for;      /* the user chose its functions one by one */
    bool only_slow;         /* only its slow calls are known, and so not how many there were */
    bool has_regions;       /* a call goes by its first argument, where that is called `name` */

    /* Patterns of functions, or NULL. */
    const char *enqueues; /* that give a device a command */
    const char *polls;    /* that are only counted, and not timed, when they come fast */
    const char *setup;    /* that start and end it, and have a row of their own, `setup_label` */
    const char *values;   /* that tracks show as counters, and not as calls */
    const char *runs_own_code; /* whose time is the program's work, and has that colour */

    const char *setup_label;
};

/* Until one with no name. */
extern const struct api apis[];

/* An API that this release does not know has default traits, and no name. */
const struct api *api_named(const char *name);

/*
 * Makes the temporary table `apis`, unless it is there, with the known APIs and the others that
 * took time: api, label, position, marks_main_thread, is_asked_for, has_regions, polls, only_slow,
 * setup and setup_label.
 */
void apis_create_table(struct database *database);

#endif
