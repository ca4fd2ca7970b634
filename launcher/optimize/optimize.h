/* calltap optimize: profiling a program, rewriting it with LLVM BOLT, and checking the result. */
#ifndef CALLTAP_OPTIMIZE_H
#define CALLTAP_OPTIMIZE_H

#include "common/target.h"
#include "launcher/cli/options.h"

#include <sys/types.h>

#define MISCOMPILED "try a newer BOLT, or compile with -fno-reorder-blocks-and-partition"

enum method { METHOD_INSTRUMENT, METHOD_SAMPLE, METHOD_EITHER };
enum version { ORIGINAL, OPTIMIZED, VERSIONS };
enum { STREAMS = 2 }; /* stdout and stderr */

typedef VECTOR(const char *) word_list;

struct profile {
    const char *path;
    int64_t samples, own_samples; /* 0 after instrumentation */
};

/* ---- program.c ---- */

struct code_symbol {
    uint64_t start, size;
    const char *name;   /* as BOLT's profiles spell it */
    bool may_use_table; /* it may have an indirect jump */
};

struct program {
    const char *path;
    mode_t mode;
    bool has_relocations, has_debug_information;
    VECTOR(struct code_symbol) functions; /* by address */
    word_list fragile; /* the plain names of the functions that BOLT must leave alone */
};

/* Refuses what BOLT cannot rewrite. 0, or -1 after a message. `pool` keeps what it reads. */
int program_read(struct program *program, const char *path, enum target_kind kind,
                 struct pool *pool);

/* NULL where no function holds the address. */
const struct code_symbol *program_function(const struct program *program, uint64_t address);

/* ---- work.c ---- */

struct work {
    struct pool *pool;
    bool quiet;
    struct program program;
    char **arguments; /* the program's, from its name on */
    const char *bolt; /* the real path of llvm-bolt */

    const char *directory;
    const char *trial;    /* where a rewritten program is run: its $ORIGIN must be the output's */
    const char *log_path; /* of the current phase */
    int log;
    unsigned phases;

    const char *input; /* the file that every run reads from `input_offset` on */
    off_t input_offset;
    int status;        /* the original's, as wait gives it */
    uint64_t first_ns; /* how long it took */
};

struct outcome {
    int status;
    bool timed_out;
    uint64_t wall_ns, cpu_ns;
};

/* Makes the directory beside `output`, and holds signals back. `id` may be NULL. 0 or -1. */
int work_begin(struct work *work, const char *output, const char *id);

/* Removes the directory unless it is `kept`. After a signal, it ends calltap by that signal. */
void work_end(struct work *work, bool kept);

/* Starts the next log, NUMBER-NAME.log, and says what is being done. */
void work_phase(struct work *work, const char *name, const char *doing);
void work_log(struct work *work, const char *pattern, ...) PRINTF(2, 3);

/* Of a file in the directory. */
const char *work_path(struct work *work, const char *pattern, ...) PRINTF(2, 3);

/* Where the run of that name left one of its streams. */
const char *work_stream(struct work *work, const char *run, int stream);

/* Moves the rewritten program into the directory, under that name. */
void work_shelve(struct work *work, const char *name);

/* Each returns 0 once the command has ended, however it did, and else -1 after a message. */

/* The original's first run, named "first". It also keeps what a pipe gives, for the others. */
int work_run_first(struct work *work);

/* A run on the workload. `words` start with what the program is to take for its name. */
int work_run(struct work *work, const char *run, const char *path, char *const *words,
             struct outcome *outcome);

/* A tool, whose output goes to the log. */
int work_tool(struct work *work, const char *const *words, struct outcome *outcome);

/* Such as "exited with 1" or "was killed by SIGSEGV". */
const char *outcome_text(struct work *work, const struct outcome *outcome);

/* ---- bolt.c ---- */

/* The real path of `given`, or else of the newest on PATH. NULL after a message. */
const char *bolt_find(const char *given, struct pool *pool);

/* These two write `trial`. Each returns 0; or 1, with why not in `problem`; or -1. */
int bolt_instrument(struct work *work, const char *profile_prefix, const char **problem);
int bolt_rewrite(struct work *work, const struct profile *profile, const word_list *extra,
                 const char **problem);

/* Likewise. `parts` ends in NULL. */
int bolt_merge(struct work *work, char *const *parts, const char *profile, const char **problem);

/* ---- profiling.c ---- */

/* 0, or -1 after a message. */
int profile_take(struct work *work, enum method method, struct profile *profile);

/* ---- outputs.c ---- */

struct line_state {
    bool unsteady;       /* between the original's own runs */
    uint32_t differs_in; /* the first run of the optimized program that has another, or 0 */
};

/* Zeroed, nothing differs from the first run. */
struct comparison {
    VECTOR(struct line_state) lines; /* as far as the last that differs */
    size_t diverges_at; /* if not 0, the line from which the original varies in length */
};

/* Takes in a run's streams, and removes those that are as the first run's. 0 or -1. */
int outputs_compare(struct work *work, struct comparison comparisons[STREAMS], enum version version,
                    unsigned number);

/* Adds what was compared to `text`. -1 after a message where the programs differ. */
int outputs_judge(struct work *work, const struct comparison comparisons[STREAMS],
                  struct text *text);

/* Such as "optimized-3". */
const char *timed_run(struct work *work, enum version version, unsigned number);

/* ---- timing.c ---- */

#define FEWEST_PAIRS 6 /* with fewer, no range holds the median with 95% confidence */
#define MOST_PAIRS 1000

struct timings {
    unsigned pairs;
    double wall_ns[VERSIONS][MOST_PAIRS], cpu_ns[VERSIONS][MOST_PAIRS];
};

/* Adds the figures and the verdict to `text`. Returns whether the optimized program is faster. */
bool timings_describe(const struct timings *timings, struct text *text);

#endif
