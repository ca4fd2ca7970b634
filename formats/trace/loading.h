/* The steps by which run.c loads a run. Each trusts nothing in the files. */
#ifndef CALLTAP_TRACE_LOADING_H
#define CALLTAP_TRACE_LOADING_H

#include "formats/trace/run.h"

/* ---- run.c ---- */

struct process *run_add_process(struct run *run, const char *host,
                                const struct journal_subject *birth);

/* The next field, kept for as long as the run. Empty text is NULL. */
const char *run_get_text(struct run *run, struct cursor *fields);
const char *run_get_path(struct run *run, struct cursor *fields);
const char *run_get_base_name(struct run *run, struct cursor *fields);

/* The .live file beside a .trace file. The caller frees it. */
char *live_path_beside(const char *trace_path);

int run_refuse_version(const char *path, unsigned version);

/* Opens a regular file for reading. A descriptor, or a negative errno. */
int open_raw_file(const char *path, uint64_t *size);

/* ---- journal_reader.c ---- */

/* As run_get_text, for arguments that each end in a zero byte. */
const char *run_get_command(struct run *run, struct cursor *fields);

/* Each returns 0, or -1 after a message. */
int journals_load(struct run *run);
int journal_load_own(struct run *run); /* this host's alone, if it has one */
int journal_parse(struct run *run, const char *host, const char *path, struct bytes contents);

/* ---- live.c ---- */

/*
 * Adds the contents of a .live file to `chunks`, as the chunks that it would have become. With
 * `birth_ns`, only if it is that process's. 0, -ENOENT, -EPROTO, -EBADMSG or another errno.
 */
int live_snapshot(int fd, uint64_t birth_ns, struct text *chunks);

/* ---- index.c ---- */

struct chunk_list {
    chunk_vector chunks;
    struct anchor last_anchor;
    uint64_t last_record_end;
    uint64_t skipped_bytes; /* between whole chunks */
    uint64_t whole_size;    /* up to the end of the last whole chunk */
    unsigned newer_version;
};

/* Adds the chunks of a file, or with `fd` -1 those of `memory`. */
void chunks_scan(struct chunk_list *list, int fd, const uint8_t *memory, uint64_t size);

/* Loads a process's files into `process`, or into a new one for NULL. 0, or -1 after a message. */
int process_load(struct run *run, struct process *process, const char *trace_path,
                 const char *live_path);

/* ---- definitions_reader.c ---- */

/* Takes in the entries of a chunk of definitions or state. False when any was malformed. */
bool definitions_parse(struct run *run, struct process *process, struct bytes entries);

/* ---- timeline.c ---- */

/* Numbers the processes and their jobs, and puts all their clocks on one timeline. */
void timeline_build(struct run *run);

/* Whether a --duration was over before the run was, by any host's clock. */
bool timeline_outlasts_window(const struct run *run);

/* Whether the process of that row is running, on this host. */
bool process_is_alive(const struct process *process);

/* Whether it is of this host and pid namespace, so that process_is_alive can tell. */
bool process_is_in_sight(const struct process *process);

/* A job's launchers renew the control file's `watched_ns` this often, and after this it is stale.
 */
#define WATCH_PERIOD_NS 2000000000
#define WATCH_LAPSE_NS 5000000000

/*
 * Whether a launcher is still at work, as far as that shows with no lock. Any that is out of sight
 * is taken to be, unless `watched_ns` is stale.
 */
enum launchers { LAUNCHERS_GONE, LAUNCHERS_OUT_OF_SIGHT, LAUNCHERS_AT_WORK };
enum launchers run_find_launchers(const struct run *run);

#endif
