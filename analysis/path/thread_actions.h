/* What a call does, as the role that threads_path_topic gives it. */
#ifndef CALLTAP_ANALYSIS_PATH_THREAD_ACTIONS_H
#define CALLTAP_ANALYSIS_PATH_THREAD_ACTIONS_H

enum action {
    OTHER,
    TAKE,
    TAKE_SHARED,
    TAKE_SPINNING,
    RELEASE,
    CONTENDED,
    CONDITION,
    SIGNAL,
    BARRIER,
    SEM_INIT,
    SEM_POST,
    SEM_WAIT,
    CREATE,
    JOIN
};

#endif
