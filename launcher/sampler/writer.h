/* Writing HOST-PID.samples, and the copies that go with it. */
#ifndef CALLTAP_SAMPLER_WRITER_H
#define CALLTAP_SAMPLER_WRITER_H

#include "formats/trace/entry.h"
#include "formats/trace/samples_format.h"
#include "support/text.h"

struct raw_frame {
    uint32_t module; /* or 0 */
    uint64_t address;
};

struct writer;

/* NULL after a message. */
struct writer *writer_open(const char *run, uint64_t max_size);

/* The run's directory. */
const char *writer_run(const struct writer *writer);

/* Begins a definition, whose fields the caller adds. It is complete at the writer's next use. */
struct entry *writer_define(struct writer *writer, enum sampled_kind kind);

/* Each returns the new id. */
uint32_t writer_module(struct writer *writer, enum module_kind kind, struct bytes build_id,
                       const char *path);
uint32_t writer_managed_function(struct writer *writer, enum language language,
                                 const char *function, const char *file);

struct process_description {
    enum sampled_origin origin;
    uint64_t pid, ppid;
    uint64_t inner_pid, inner_namespace; /* as the process sees itself; 0 when not known */
    uint32_t parent;                     /* the id of the one that it was forked from, or 0 */
    struct anchor start;
    const char *program;
    struct bytes arguments;
};
uint32_t writer_process(struct writer *writer, const struct process_description *process);

void writer_process_end(struct writer *writer, uint32_t process, struct anchor when, bool by_exec);
void writer_unmeasured(struct writer *writer, const char *event, bool requested,
                       const char *reason);

/* The frames go from the innermost outwards. Each distinct stack is stored once. */
void writer_sample(struct writer *writer, uint32_t process, uint32_t tid, uint32_t event,
                   uint64_t time_ns, const struct raw_frame *frames, size_t count);

void writer_off_cpu(struct writer *writer, uint32_t process, uint32_t tid, uint64_t end_ns,
                    uint64_t duration_ns, bool preempted);

/* What a counter has come to, and for how long it was enabled and really counting. */
struct counter_state {
    uint64_t value, enabled_ns, running_ns;
};

/* Without `counts`, it only starts an interval: recording was off before it. */
void writer_reading(struct writer *writer, uint32_t process, uint32_t counter, uint64_t time_ns,
                    const struct counter_state *state, bool counts);

void writer_gpu_sample(struct writer *writer, const struct gpu_sample *sample);

void writer_lose(struct writer *writer, enum sample_loss why, uint64_t count);

/* Copies a file into the run, for a module's symbols. */
void writer_copy(struct writer *writer, uint32_t module, const char *suffix, int source);

/* Records that the module's path has another file now, and that the run has no copy. */
void writer_no_copy(struct writer *writer, uint32_t module);

void writer_flush(struct writer *writer);

/* Marks the file as whole, or says why it is not, and frees the writer. */
void writer_close(struct writer *writer, const struct anchor *end);

/* All of `source`, wherever its offset is. 0, or an errno. */
int copy_contents(int target, int source);

/* A descriptor of a file with these contents and no name, or -1. */
int memory_file(const void *contents, size_t size);

/* An earlier instant of CLOCK_MONOTONIC_RAW, with the wall clock's time then. */
struct anchor anchor_at(uint64_t monotonic_ns);

#endif
