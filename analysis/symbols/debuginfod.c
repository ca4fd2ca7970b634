#include "analysis/symbols/debuginfod.h"

#include "analysis/symbols/elf_file.h"
#include "common/clock.h"
#include "common/files.h"
#include "support/messages.h"

#include <dlfcn.h>
#include <errno.h>

/* It is loaded only when it is needed, since it brings curl and TLS with it. */
#define LIBRARY "libdebuginfod.so.1"
#define URLS "DEBUGINFOD_URLS"
#define TIMEOUT "DEBUGINFOD_TIMEOUT"

/* The library's own defaults are three tries of 90 seconds, for each file. */
#define DEFAULT_TIMEOUT_SECONDS "15"

/* These return a descriptor, or a negative errno. */
typedef int find_function(void *client, const uint8_t *id, int size, char **path);
typedef int find_source_function(void *client, const uint8_t *id, int size, const char *file,
                                 char **path);

struct debuginfod {
    struct run *run;
    void *library, *client;
    bool given_up;
};

struct debuginfod *debuginfod_open(struct run *run)
{
    const char *urls = getenv(URLS);
    if (!urls || !urls[strspn(urls, " ")])
        return NULL;
    setenv(TIMEOUT, DEFAULT_TIMEOUT_SECONDS, 0);
    setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0);
    struct debuginfod *servers = allocate(sizeof *servers);
    servers->run = run;
    return servers;
}

void debuginfod_close(struct debuginfod *servers)
{
    if (servers && servers->client)
        ((void (*)(void *))dlsym(servers->library, "debuginfod_end"))(servers->client);
    free(servers);
}

static bool is_ready(struct debuginfod *servers)
{
    if (!servers || servers->given_up)
        return false;
    if (!servers->library && (servers->library = dlopen(LIBRARY, RTLD_NOW)))
        servers->client = ((void *(*)(void))dlsym(servers->library, "debuginfod_begin"))();
    if (!servers->client)
        run_add_note(servers->run, URLS " is set, but " LIBRARY " cannot be used, so no debug "
                                        "files were fetched (install libdebuginfod1)");
    servers->given_up = !servers->client;
    return !servers->given_up;
}

/* With one dead server among several, a file that none has takes the whole time too. */
static void judge_failure(struct debuginfod *servers, int error, uint64_t elapsed_ns)
{
    const char *setting = getenv(TIMEOUT);
    double timeout = setting ? strtod(setting, NULL) : 0;
    bool timed_out = error == ETIME || (timeout > 0 && (double)elapsed_ns / 1e9 >= timeout);
    /* EFBIG is for DEBUGINFOD_MAXSIZE. */
    if (!timed_out && (error == ENOENT || error == EFBIG))
        return;
    servers->given_up = true;
    run_add_note(servers->run,
                 "debuginfod failed (%s) and was not asked again, so names and lines may be "
                 "missing (%s, and use --retranslate)",
                 timed_out ? "no answer in time" : strerror(error),
                 timed_out ? "check " URLS " or raise " TIMEOUT : "check " URLS);
}

/* `file` is for sources alone. */
static char *fetch(struct debuginfod *servers, const char *function, struct bytes id,
                   const char *file)
{
    if (id.size == 0 || !is_ready(servers))
        return NULL;
    char *path = NULL, *id_text OWNED = build_id_text(id);
    void *find = dlsym(servers->library, function);
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    int fd =
        file ? ((find_source_function *)find)(servers->client, id.data, (int)id.size, file, &path)
             : ((find_function *)find)(servers->client, id.data, (int)id.size, &path);
    log_line("%s %s: %s", function, id_text, fd >= 0 ? path : strerror(-fd));
    if (fd < 0)
        judge_failure(servers, -fd, clock_ns(CLOCK_MONOTONIC) - start_ns);
    file_close(fd);
    return fd >= 0 ? path : NULL;
}

char *fetch_executable(struct debuginfod *servers, struct bytes build_id)
{
    return fetch(servers, "debuginfod_find_executable", build_id, NULL);
}

char *fetch_debug_file(struct debuginfod *servers, struct bytes build_id)
{
    return fetch(servers, "debuginfod_find_debuginfo", build_id, NULL);
}

char *fetch_source(struct debuginfod *servers, struct bytes build_id, const char *file)
{
    return file[0] == '/' ? fetch(servers, "debuginfod_find_source", build_id, file) : NULL;
}
