#include "launcher/sampler/tracker.h"

#include "common/clock.h"
#include "common/files.h"
#include "launcher/sampler/jit.h"
#include "launcher/sampler/kernel.h"
#include "launcher/sampler/managed.h"

#include <stdio.h>

#define SHORTEST_OFF_CPU_NS 50000
#define HAS_BUILD_ID (1 << 14) /* PERF_RECORD_MISC_MMAP_BUILD_ID, since Linux 5.12 */

/* A process that has no sample is not worth its definition for less. */
#define SHORTEST_FIRST_OFF_CPU_NS 1000000

/* The kernel's records, as perf_event_open(2) describes them for what ring_events.c asks. */
struct task_record {
    struct perf_event_header header;
    uint32_t pid, ppid, tid, ptid;
};

struct name_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

struct mapping_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, size, offset;
    union {
        struct {
            uint32_t major, minor;
            uint64_t inode, generation;
        };
        struct {
            uint8_t build_id_size, reserved[3], build_id[MAX_BUILD_ID];
        };
    };
    uint32_t protection, flags;
    char path[];
};

struct sample_record {
    struct perf_event_header header;
    uint64_t address;
    uint32_t pid, tid;
    uint64_t time;
    uint64_t rest[]; /* with stacks: the kernel's frames, the user's registers and stack */
};

struct switch_record {
    struct perf_event_header header;
    uint32_t pid, tid;
};

struct tracked_thread {
    uint64_t start_ns;
    uint64_t off_since_ns; /* or 0 while it runs */
    bool preempted;
    char name[16];
};

/* One program of one process: exec starts another. */
struct tracked {
    struct process_description description;
    uint32_t id;                     /* 0 until it has a sample */
    struct map threads;              /* those that live, by tid */
    VECTOR(struct mapping) mappings; /* in order, and never overlapping */
    struct jit jit;
    uint64_t in_jvm; /* an address in libjvm.so, or 0 */
    struct managed_process managed;
};

struct tracker {
    struct writer *writer;
    bool with_stacks, may_ask_runtimes;
    uint64_t switches_since_ns; /* none has been missed since then */
    struct map processes;       /* by pid */
    struct modules modules;
    struct kernel kernel;
    struct managed_sampler managed;
    struct sampled_stack stack;
    bool is_in_python; /* the stack has a frame of the interpreter's */
};

struct tracker *tracker_new(struct writer *writer, const struct plan *plan)
{
    bool with_stacks = plan->stack_size > 0;
    struct tracker *tracker = allocate(sizeof *tracker);
    tracker->writer = writer;
    tracker->with_stacks = with_stacks;
    tracker->may_ask_runtimes = !plan->by_default;
    tracker->modules = (struct modules){.writer = writer, .for_unwinding = with_stacks};
    tracker->managed.writer = writer;
    return tracker;
}

bool tracker_reads_processes(const struct tracker *tracker)
{
    return tracker->managed.runtimes > 0;
}

/* The index of the first mapping that ends after `address`. */
static size_t mapping_index(const struct tracked *process, uint64_t address)
{
    size_t low = 0, high = process->mappings.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (process->mappings.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct mapping *mapping_at(const struct tracked *process, uint64_t address)
{
    size_t index = mapping_index(process, address);
    return index < process->mappings.count && process->mappings.items[index].start <= address
               ? &process->mappings.items[index]
               : NULL;
}

/* The kernel tells of no munmap, so a mapping lasts until another replaces it. */
static void add_mapping(struct tracked *process, struct mapping added)
{
    const struct mapping *old = process->mappings.items;
    size_t count = process->mappings.count, first = mapping_index(process, added.start);
    size_t after = first, made = 0;
    struct mapping pieces[3];
    while (after < count && old[after].start < added.end)
        after++;
    if (after > first && old[first].start < added.start) {
        pieces[made] = old[first];
        pieces[made++].end = added.start;
    }
    pieces[made++] = added;
    if (after > first && old[after - 1].end > added.end) {
        pieces[made] = old[after - 1];
        pieces[made].offset += added.end - pieces[made].start;
        pieces[made++].start = added.end;
    }
    VECTOR_REACH(process->mappings, count + made);
    struct mapping *items = process->mappings.items;
    memmove(items + first + made, items + after, (count - after) * sizeof *items);
    memcpy(items + first, pieces, made * sizeof *items);
    process->mappings.count = first + made + count - after;
    if (added.file && span_matches_any(span_of(added.file->path), "*/libjvm.so"))
        process->in_jvm = added.start + (added.end - added.start) / 2;
}

static uint32_t id_of(struct tracker *tracker, struct tracked *process)
{
    if (!process->id)
        process->id = procfs_define(tracker->writer, process->description);
    return process->id;
}

static struct tracked_thread *begin_thread(struct tracked *process, uint32_t tid, uint64_t time_ns,
                                           const char *name)
{
    struct tracked_thread *thread = allocate(sizeof *thread);
    thread->start_ns = time_ns;
    memcpy(thread->name, name, strnlen(name, sizeof thread->name - 1));
    free(map_take(&process->threads, tid));
    map_set(&process->threads, tid, thread);
    return thread;
}

/* `end_ns` is 0 for one that lasts as long as its process. */
static void write_thread(struct tracker *tracker, struct tracked *process, uint64_t tid,
                         const struct tracked_thread *thread, uint64_t end_ns)
{
    if (!process->id && tid == process->description.pid)
        return;
    uint32_t id = id_of(tracker, process);
    struct entry *entry = writer_define(tracker->writer, SAMPLED_THREAD);
    entry_number(entry, id);
    entry_number(entry, tid);
    entry_number(entry, thread->start_ns);
    entry_number(entry, end_ns);
    entry_text(entry, thread->name);
}

static void leave_cpu(struct tracked_thread *thread, uint64_t time_ns, bool preempted)
{
    thread->off_since_ns = time_ns;
    thread->preempted = preempted;
}

static void end_off_cpu(struct tracker *tracker, struct tracked *process, uint32_t tid,
                        struct tracked_thread *thread, uint64_t time_ns)
{
    uint64_t since_ns = thread->off_since_ns;
    thread->off_since_ns = 0;
    if (since_ns > tracker->switches_since_ns &&
        time_ns > since_ns + (process->id ? SHORTEST_OFF_CPU_NS : SHORTEST_FIRST_OFF_CPU_NS))
        writer_off_cpu(tracker->writer, id_of(tracker, process), tid, time_ns, time_ns - since_ns,
                       thread->preempted);
}

static void on_switch(struct tracker *tracker, const struct switch_record *record, uint64_t time_ns)
{
    struct tracked *process = map_get(&tracker->processes, record->pid);
    struct tracked_thread *thread = process ? map_get(&process->threads, record->tid) : NULL;
    if (thread && record->header.misc & PERF_RECORD_MISC_SWITCH_OUT)
        leave_cpu(thread, time_ns, record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
    else if (thread)
        end_off_cpu(tracker, process, record->tid, thread, time_ns);
}

/* A thread that seems to be off the CPU may have run meanwhile. */
static void on_lost_switches(struct tracker *tracker, uint64_t time_ns)
{
    if (time_ns > tracker->switches_since_ns)
        tracker->switches_since_ns = time_ns;
}

void tracker_stop_switches(struct tracker *tracker, uint64_t time_ns)
{
    EACH_SLOT (slot, tracker->processes) {
        struct tracked *process = slot->value;
        EACH_SLOT (thread, process->threads)
            end_off_cpu(tracker, process, (uint32_t)thread->key, thread->value, time_ns);
    }
    tracker->switches_since_ns = UINT64_MAX;
}

void tracker_resume_switches(struct tracker *tracker, uint64_t time_ns)
{
    tracker->switches_since_ns = time_ns;
}

static void finish_process(struct tracker *tracker, struct tracked *process, bool running)
{
    EACH_SLOT (slot, process->threads)
        write_thread(tracker, process, slot->key, slot->value, 0);
    jit_finish(&process->jit, tracker->writer,
               running && tracker->may_ask_runtimes &&
                   process->managed.runtimes[LANGUAGE_JAVA].state == RUNTIME_UNREADABLE);
    managed_process_free(&tracker->managed, &process->managed);
    map_clear(&process->threads, free);
    free(process->mappings.items);
    free(process);
}

static void end_process(struct tracker *tracker, uint32_t pid, uint64_t time_ns, bool by_exec)
{
    struct tracked *process = map_take(&tracker->processes, pid);
    if (!process)
        return;
    if (process->id)
        writer_process_end(tracker->writer, process->id, anchor_at(time_ns), by_exec);
    finish_process(tracker, process, false);
}

static struct tracked *begin_process(struct tracker *tracker, enum sampled_origin origin,
                                     uint32_t pid, uint64_t time_ns)
{
    struct tracked *process = allocate(sizeof *process);
    end_process(tracker, pid, time_ns, origin == ORIGIN_EXEC);
    process->description =
        (struct process_description){.origin = origin, .pid = pid, .start = anchor_at(time_ns)};
    map_set(&tracker->processes, pid, process);
    return process;
}

static void add_region(struct tracker *tracker, struct tracked *process,
                       const struct region *region, uint64_t mapped_ns)
{
    struct file_description described = {region->path, .inode = region->inode,
                                         .mapped_ns = mapped_ns};
    add_mapping(process, (struct mapping){region->start, region->end, region->offset,
                                          .file = modules_file(&tracker->modules, &described)});
}

static struct tracked *find_process(struct tracker *tracker, uint32_t pid, uint64_t time_ns)
{
    struct tracked *process = begin_process(tracker, ORIGIN_FOUND, pid, time_ns);
    struct pool pool = {0};
    region_list regions = procfs_regions((pid_t)pid, &pool);
    EACH (region, regions)
        if (region->is_executable)
            add_region(tracker, process, region, clock_ns(CLOCK_REALTIME));
    pool_free(&pool);
    id_list threads = procfs_threads((pid_t)pid);
    EACH (tid, threads) {
        char *path OWNED = format("/proc/%u/task/%d/comm", pid, *tid), name[32];
        file_read_line(path, name, sizeof name);
        begin_thread(process, (uint32_t)*tid, time_ns, name);
    }
    free(threads.items);
    return process;
}

void tracker_adopt(struct tracker *tracker, pid_t pid)
{
    id_of(tracker, find_process(tracker, (uint32_t)pid, clock_ns(CLOCK_MONOTONIC_RAW)));
}

void tracker_find(struct tracker *tracker, uint32_t pid, uint64_t time_ns)
{
    find_process(tracker, pid, time_ns);
}

void tracker_map(struct tracker *tracker, uint32_t pid, const struct region *region,
                 uint64_t time_ns)
{
    struct tracked *process = map_get(&tracker->processes, pid);
    if (process)
        add_region(tracker, process, region, anchor_at(time_ns).realtime_ns);
}

void tracker_end(struct tracker *tracker, uint32_t pid, uint64_t time_ns)
{
    end_process(tracker, pid, time_ns, false);
}

/* A new thread waits for a CPU until its first switch. */
static void on_fork(struct tracker *tracker, const struct task_record *record, uint64_t time_ns)
{
    struct tracked *parent = map_get(&tracker->processes, record->ppid);
    if (!parent)
        return;
    const struct tracked_thread *starter = map_get(&parent->threads, record->ptid);
    if (record->pid == record->ppid) {
        leave_cpu(begin_thread(parent, record->tid, time_ns, starter ? starter->name : ""), time_ns,
                  true);
        return;
    }
    struct tracked *child = begin_process(tracker, ORIGIN_FORK, record->pid, time_ns);
    leave_cpu(begin_thread(child, record->tid, time_ns, starter ? starter->name : ""), time_ns,
              true);
    child->description.ppid = record->ppid;
    child->description.parent = id_of(tracker, parent);
    child->description.program = parent->description.program;
    EACH (mapping, parent->mappings)
        *PUSH(child->mappings) = *mapping;
}

static void on_name(struct tracker *tracker, const struct name_record *record, uint64_t time_ns)
{
    struct tracked *process = map_get(&tracker->processes, record->pid);
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        uint64_t ppid = process ? process->description.ppid : 0;
        process = begin_process(tracker, ORIGIN_EXEC, record->pid, time_ns);
        process->description.ppid = ppid;
    }
    struct tracked_thread *thread = process ? map_get(&process->threads, record->tid) : NULL;
    if (thread)
        snprintf(thread->name, sizeof thread->name, "%s", record->name);
    else if (process)
        begin_thread(process, record->tid, time_ns, record->name);
}

static void on_thread_exit(struct tracker *tracker, const struct task_record *record,
                           uint64_t time_ns)
{
    struct tracked *process = map_get(&tracker->processes, record->pid);
    struct tracked_thread *thread OWNED = process ? map_take(&process->threads, record->tid) : NULL;
    if (thread)
        write_thread(tracker, process, record->tid, thread, time_ns);
    if (process && process->threads.count == 0)
        end_process(tracker, record->pid, time_ns, false);
}

/* A sample inside execve may have defined the process already. */
static void name_program(struct tracker *tracker, struct tracked *process, const char *path)
{
    process->description.program = path;
    if (!process->id)
        return;
    struct entry *entry = writer_define(tracker->writer, SAMPLED_PROGRAM);
    entry_number(entry, process->id);
    entry_text(entry, path);
}

static void on_mapping(struct tracker *tracker, const struct mapping_record *record,
                       uint64_t time_ns)
{
    struct tracked *process = map_get(&tracker->processes, record->pid);
    if (!process)
        return;
    struct file_description described = {record->path, .mapped_ns = anchor_at(time_ns).realtime_ns};
    if (record->header.misc & HAS_BUILD_ID)
        described.build_id = (struct bytes){record->build_id, record->build_id_size};
    else
        described.inode = record->inode;
    struct mapped_file *file = modules_file(&tracker->modules, &described);
    /* exec maps the program before its loader. */
    if (file && process->description.origin == ORIGIN_EXEC && !process->description.program)
        name_program(tracker, process, file->path);
    add_mapping(process, (struct mapping){record->start, record->start + record->size,
                                          record->offset, .file = file});
}

static void search_file(struct tracker *tracker, const struct tracked *process,
                        struct mapping *mapping)
{
    id_list family = {0};
    for (; process && family.count < tracker->processes.count;
         process = map_get(&tracker->processes, process->description.ppid))
        *PUSH(family) = (pid_t)process->description.pid;
    modules_search(&tracker->modules, mapping, &family);
    free(family.items);
}

static void add_frame(struct tracker *tracker, struct raw_frame frame)
{
    tracker->stack.frames[tracker->stack.depth++] = frame;
}

/* Zeroed where no file has the code. */
static struct raw_frame locate_in_file(struct tracker *tracker, struct tracked *process,
                                       struct mapping *mapping, uint64_t address)
{
    if (mapping && mapping->file && !mapping->file->id && !mapping->searched)
        search_file(tracker, process, mapping);
    if (!mapping || mapping_is_generated(mapping))
        return (struct raw_frame){0, FRAME_UNKNOWN};
    struct raw_frame frame = modules_locate(&tracker->modules, mapping, address);
    managed_meet(&tracker->managed, &process->managed, mapping->file, address, frame.address);
    return frame;
}

static struct raw_frame add_user_frame(struct tracker *tracker, struct tracked *process,
                                       struct mapping *mapping, uint64_t address)
{
    struct raw_frame frame = locate_in_file(tracker, process, mapping, address);
    if (mapping && !frame.module)
        frame = (struct raw_frame){
            jit_module(&process->jit, tracker->writer, (pid_t)process->description.pid), address};
    else if (mapping)
        tracker->is_in_python |= mapping->file == process->managed.runtimes[LANGUAGE_PYTHON].file;
    add_frame(tracker, frame);
    return frame;
}

static enum java_walk add_java_frames(struct tracker *tracker, struct tracked *process,
                                      struct unwinding *unwinding)
{
    if (!process->managed.runtimes[LANGUAGE_JAVA].file && process->in_jvm)
        locate_in_file(tracker, process, mapping_at(process, process->in_jvm), process->in_jvm);
    return java_add_frames(&tracker->managed, &process->managed, (pid_t)process->description.pid,
                           unwinding, &tracker->stack);
}

/* False where the outermost frame was not reached. */
static bool add_user_frames(struct tracker *tracker, struct tracked *process,
                            struct unwinding *unwinding)
{
    enum step step = STEP_TO_CALLER;
    while (step == STEP_TO_CALLER && stack_has_room(&tracker->stack)) {
        uint64_t address = unwind_address(unwinding);
        struct mapping *mapping = mapping_at(process, address);
        /* Go's tables do not mark the outermost frame, and lead from it to no code. */
        if (!mapping)
            return unwinding->described;
        const enum java_walk java =
            mapping->file ? JAVA_NONE : add_java_frames(tracker, process, unwinding);
        step = java == JAVA_CUT ? STEP_FAILED : step;
        if (java)
            continue;
        struct raw_frame frame = add_user_frame(tracker, process, mapping, address);
        step = unwind_step(unwinding, mapping->file, frame.address);
    }
    return step == STEP_OUTERMOST;
}

/* All but the first are addresses to return to. */
static void add_kernel_frame(struct tracker *tracker, uint64_t address)
{
    address -= tracker->stack.depth > 0;
    add_frame(tracker, kernel_frame(&tracker->kernel, tracker->writer, address));
}

static bool is_in_kernel(const struct sample_record *record)
{
    return (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

static void add_address(struct tracker *tracker, struct tracked *process,
                        const struct sample_record *record)
{
    if (is_in_kernel(record))
        add_kernel_frame(tracker, record->address);
    else
        add_user_frame(tracker, process, mapping_at(process, record->address), record->address);
}

/* `word` is where the user's registers would start. False where the sample has none. */
static bool begin_unwinding(struct unwinding *unwinding, const struct sample_record *record,
                            const uint64_t *word)
{
    if ((size_t)((const char *)word - (const char *)record) >= record->header.size ||
        *word++ != PERF_SAMPLE_REGS_ABI_64)
        return false;
    const uint64_t *stack = word + __builtin_popcountll(unwind_register_mask());
    /* The room for the stack, that many bytes, and then how many of them were filled. */
    uint64_t filled = stack[0] ? stack[1 + stack[0] / sizeof *stack] : 0;
    unwind_begin(unwinding, word, (struct bytes){(const uint8_t *)(stack + 1), filled});
    return true;
}

/* Even without stacks, a sample may have enough of one for the frame of an interpreted method. */
static void add_leaf(struct tracker *tracker, struct tracked *process,
                     const struct sample_record *record)
{
    struct unwinding unwinding;
    const struct mapping *mapping = process->in_jvm ? mapping_at(process, record->address) : NULL;
    if (mapping && !mapping->file && !is_in_kernel(record) &&
        begin_unwinding(&unwinding, record, record->rest) &&
        add_java_frames(tracker, process, &unwinding))
        tracker->stack.depth = 1;
    else
        add_address(tracker, process, record);
}

/* Returns whether it is whole. */
static bool add_stack(struct tracker *tracker, struct tracked *process,
                      const struct sample_record *record)
{
    struct unwinding unwinding;
    const uint64_t *word = record->rest;
    for (uint64_t left = *word++; left > 0; left--, word++)
        if (*word < PERF_CONTEXT_MAX && tracker->stack.depth < MAX_STACK_DEPTH / 2)
            add_kernel_frame(tracker, *word);
    bool whole =
        begin_unwinding(&unwinding, record, word) && add_user_frames(tracker, process, &unwinding);
    if (tracker->stack.depth == 0)
        add_address(tracker, process, record);
    if (!whole)
        add_frame(tracker, (struct raw_frame){0, FRAME_TRUNCATED});
    return whole;
}

static void on_sample(struct tracker *tracker, const struct perf_record *sample)
{
    const struct sample_record *record = (const struct sample_record *)sample->header;
    struct tracked *process = map_get(&tracker->processes, record->pid);
    if (!process)
        process = find_process(tracker, record->pid, sample->time_ns);
    tracker->stack.depth = 0;
    tracker->is_in_python = false;
    bool is_cut = false;
    if (tracker->with_stacks)
        is_cut = !add_stack(tracker, process, record);
    else
        add_leaf(tracker, process, record);
    if ((tracker->is_in_python || is_cut) && stack_has_room(&tracker->stack))
        python_add_frames(&tracker->managed, &process->managed,
                          &(struct python_sample){(pid_t)record->pid, (pid_t)record->tid,
                                                  sample->time_ns, tracker->is_in_python,
                                                  !tracker->with_stacks},
                          &tracker->stack);
    writer_sample(tracker->writer, id_of(tracker, process), record->tid, sample->event,
                  sample->time_ns, tracker->stack.frames, tracker->stack.depth);
}

void tracker_visit(void *tracker, const struct perf_record *record)
{
    const struct perf_event_header *header = record->header;
    const struct task_record *task = (const struct task_record *)header;
    if (header->type == PERF_RECORD_SAMPLE)
        on_sample(tracker, record);
    else if (header->type == PERF_RECORD_SWITCH)
        on_switch(tracker, (const struct switch_record *)header, record->time_ns);
    else if (header->type == PERF_RECORD_LOST)
        on_lost_switches(tracker, record->time_ns);
    else if (header->type == PERF_RECORD_MMAP2)
        on_mapping(tracker, (const struct mapping_record *)header, record->time_ns);
    else if (header->type == PERF_RECORD_FORK)
        on_fork(tracker, task, record->time_ns);
    else if (header->type == PERF_RECORD_EXIT)
        on_thread_exit(tracker, task, record->time_ns);
    else if (header->type == PERF_RECORD_COMM)
        on_name(tracker, (const struct name_record *)header, record->time_ns);
}

void tracker_finish(struct tracker *tracker)
{
    EACH_SLOT (slot, tracker->processes)
        finish_process(tracker, slot->value, true);
    map_clear(&tracker->processes, NULL);
    managed_sampler_free(&tracker->managed);
    modules_finish(&tracker->modules);
    kernel_finish(&tracker->kernel, tracker->writer);
    free(tracker);
}
