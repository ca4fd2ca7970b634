/* Generated code, which its runtime names in /tmp/perf-PID.map. */
#ifndef CALLTAP_SAMPLER_JIT_H
#define CALLTAP_SAMPLER_JIT_H

#include "launcher/sampler/writer.h"

#include <sys/types.h>
#include <time.h>

/* Of one process. Zeroed, no sample has been in generated code. */
struct jit {
    uint32_t module;
    pid_t pid, inner_pid;
    uid_t owner;
    time_t born;
    int directory; /* the process's /tmp, which may be gone from sight when it has ended */
};

uint32_t jit_module(struct jit *jit, struct writer *writer, pid_t pid);

/* Copies the map into the run. With `asks_jvm`, jcmd first has the process write it. */
void jit_finish(struct jit *jit, struct writer *writer, bool asks_jvm);

#endif
