#include "report/calls/apis.h"

#include "formats/trace/wait_facts.h"

#define MPI_SETUP "MPI_Init,MPI_Init_thread,MPI_Finalize,MPI_Session_init,MPI_Session_finalize"

const struct api apis[] = {
    {"opencl", TIME_IN_API, "in OpenCL", 10, PARADIGM_OPENCL, "opencl", .marks_main_thread = true,
     .enqueues = "clEnqueue*"},
    {"mpi", TIME_IN_API, "in MPI", 20, PARADIGM_MPI, "mpi", .marks_main_thread = true,
     .polls = "MPI_Test*,MPI_I*probe", .setup = MPI_SETUP, .setup_label = "MPI start and end"},
    {"pthread", TIME_BY_FUNCTION, .paradigm = PARADIGM_PTHREAD, .tone = "locks",
     .is_plumbing = true},
    {"openmp", TIME_BY_FUNCTION, .paradigm = PARADIGM_OPENMP, .tone = "locks", .is_plumbing = true,
     .runs_own_code = "omp_parallel,omp_implicit_task,omp_task"},
    {"io", TIME_IN_API, "in I/O", 40, .tone = "os", .is_plumbing = true},
    {"memory", TIME_IN_API, "allocating", 50, .tone = "os", .is_plumbing = true},
    {WAIT_API, TIME_IN_API, "blocked", 55, .tone = "call", .is_plumbing = true, .only_slow = true},
    {"schedule", TIME_IN_OWN_CODE, .tone = "os", .is_plumbing = true},
    {"user", TIME_IN_OWN_CODE, .paradigm = PARADIGM_USER, .tone = "user", .has_regions = true,
     .values = "value"},
    {"call", TIME_IN_OWN_CODE, .tone = "call", .is_asked_for = true},
    {.time = TIME_IN_API, .tone = "call"},
};

const struct api *api_named(const char *name)
{
    const struct api *api = apis;
    while (api->name && strcmp(api->name, name) != 0)
        api++;
    return api;
}

void apis_create_table(struct database *database)
{
    database_run(
        database,
        "CREATE TEMP TABLE IF NOT EXISTS apis (api TEXT PRIMARY KEY, label, position,"
        " marks_main_thread, is_asked_for, has_regions, polls, only_slow, setup, setup_label)");
    for (const struct api *api = apis; api->name; api++)
        database_run(
            database, "INSERT OR IGNORE INTO apis VALUES (%Q, %Q, %d, %d, %d, %d, %Q, %d, %Q, %Q)",
            api->name, api->label, api->position, api->marks_main_thread, api->is_asked_for,
            api->has_regions, api->polls, api->only_slow, api->setup, api->setup_label);
    database_run(
        database,
        "INSERT OR IGNORE INTO apis SELECT activity, 'in ' || activity,"
        " %d + row_number() OVER (ORDER BY activity), 0, 0, 0, NULL, 0, NULL, NULL FROM thread_time"
        " WHERE activity NOT IN ('locks', 'idle') GROUP BY activity",
        POSITION_OF_OTHERS);
}
