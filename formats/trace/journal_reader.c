/* Reading each host's journal into rows of processes. */
#include "common/clock.h"
#include "formats/trace/loading.h"
#include "support/dictionary.h"

#include <sys/wait.h>

/* Checksums of bytes that only look like an entry take time, so a file gets only so many. */
#define MAX_FALSE_ENTRIES 4096
#define MAX_UNSEEN_REASONS 64 /* for each process; more would tell nothing new */

/* How long a program that is running may take to load its agent. */
#define STARTING_NS 2000000000

/* What the journal has told of one pid. */
struct pid_state {
    struct process *row; /* its last */
    /* A program that has been started, and has not yet said so itself. */
    const char *awaited;
    struct journal_subject awaited_since;
    int64_t awaited_ppid;
};

struct journal {
    struct run *run;
    const char *host;
    struct dictionary pids;
    /* Of a program whose parent is outside its pid namespace, and so knows it by another pid. */
    const struct process *last_outsider;
    struct pid_state *last_awaited;
    struct journal_subject subject;
    struct cursor fields;
};

static struct pid_state *state_of(struct journal *journal, uint64_t pid, uint64_t pid_namespace)
{
    const uint64_t key[] = {pid, pid_namespace};
    return dictionary_value(&journal->pids, KEY_OF(key), sizeof(struct pid_state));
}

static struct pid_state *subject_state(struct journal *journal)
{
    return state_of(journal, journal->subject.pid, journal->subject.pid_namespace);
}

static struct process *subject_row(struct journal *journal)
{
    return subject_state(journal)->row;
}

const char *run_get_command(struct run *run, struct cursor *fields)
{
    struct bytes words = entry_get_bytes(fields);
    struct text quoted = {0}, valid = {0};
    for (size_t at = 0; at < words.size;) {
        struct span word = {(const char *)words.data + at, 0};
        word.size = strnlen(word.data, words.size - at);
        text_separate(&quoted, " ");
        text_add_shell_word(&quoted, word);
        at += word.size + 1;
    }
    if (words.size > 0 && words.data[words.size - 1] != '\0')
        text_add(&quoted, "...");
    text_add_valid(&valid, (struct span){quoted.data, quoted.size});
    text_free(&quoted);
    return valid.size ? pool_adopt(&run->pool, text_take(&valid)) : NULL;
}

static struct process *add_row(struct journal *journal, int64_t ppid, bool by_exec)
{
    struct process *before = subject_row(journal);
    struct process *row = run_add_process(journal->run, journal->host, &journal->subject);
    row->ppid = ppid;
    /* A program with no agent cannot say that it called exec, but its successor shows it. */
    if (by_exec && before && !before->reaped &&
        (before->status == STATUS_EXEC ||
         (before->status == STATUS_UNKNOWN && before->ppid == ppid))) {
        if (before->status == STATUS_UNKNOWN)
            before->death = row->birth;
        before->status = STATUS_EXEC;
        row->replaced = before;
    }
    row->parent = row->replaced ? row->replaced->parent
                  : ppid > 0    ? state_of(journal, (uint64_t)ppid, row->pid_namespace)->row
                                : NULL;
    *subject_state(journal) = (struct pid_state){.row = row};
    return row;
}

static void add_note(struct process *row, const char *note)
{
    if (row && note) {
        text_separate(&row->note, "; ");
        text_add(&row->note, note);
    }
}

static void add_unseen(struct process *row, const char *reason, uint32_t categories)
{
    row->unseen_categories |= categories;
    EACH (known, row->unseen)
        if (strcmp(*known, reason) == 0)
            return;
    if (row->unseen.count < MAX_UNSEEN_REASONS)
        *PUSH(row->unseen) = reason;
}

static void read_unseen(struct journal *journal)
{
    struct process *row = subject_row(journal);
    const char *reason = run_get_text(journal->run, &journal->fields);
    if (reason && row)
        add_unseen(row, reason, (uint32_t)varint_get(&journal->fields));
    else if (reason)
        *PUSH(journal->run->losses) = reason;
}

/* ---- Programs in which no agent started, though one should have ---- */

static void await(struct journal *journal, const char *program, int64_t ppid)
{
    struct pid_state *state = subject_state(journal);
    *state = (struct pid_state){state->row, program, journal->subject, ppid};
    journal->last_awaited = state;
}

static void read_spawned(struct journal *journal)
{
    int64_t ppid = (int64_t)varint_get(&journal->fields);
    const char *program = run_get_text(journal->run, &journal->fields);
    const struct process *row = subject_row(journal), *outsider = journal->last_outsider;
    uint64_t spawned_ns = journal->subject.when.realtime_ns;
    /* The child may have written first. */
    if (!(row && row->birth.realtime_ns >= spawned_ns) &&
        !(outsider && outsider->birth.realtime_ns >= spawned_ns))
        await(journal, program, ppid);
}

static void take_outsider(struct journal *journal, const struct process *row)
{
    struct pid_state *state = journal->last_awaited;
    journal->last_outsider = row;
    if (state && row->program && span_is(span_of(state->awaited), row->program))
        state->awaited = NULL;
}

static struct process *add_agentless(struct journal *journal, int64_t ppid, struct anchor birth,
                                     const char *program)
{
    struct process *row = add_row(journal, ppid, true);
    row->birth = birth;
    row->program = program;
    row->untraced = true;
    add_note(row, "not traced: no agent started in it");
    return row;
}

static void add_awaited(struct journal *journal, const struct pid_state *state)
{
    add_agentless(journal, state->awaited_ppid, state->awaited_since.when, state->awaited);
}

static void add_all_awaited(struct journal *journal)
{
    /* Adding a row may add its parent's pid. */
    for (size_t i = 0; i < journal->pids.count; i++) {
        const struct pid_state *state = journal->pids.items[i].value;
        const struct journal_subject *since = &state->awaited_since;
        if (!state->awaited || (clock_ns(CLOCK_REALTIME) - since->when.realtime_ns < STARTING_NS &&
                                pid_started_ns(since->pid)))
            continue;
        journal->subject = *since;
        add_awaited(journal, state);
    }
}

/* ---- Entries ---- */

static void read_pipes(struct journal *journal, struct process *row)
{
    for (size_t fd = 0; fd < LENGTH(row->pipes); fd++)
        row->pipes[fd] = varint_get(&journal->fields);
}

static void read_start(struct journal *journal, bool untraced)
{
    struct process *row = add_row(journal, (int64_t)varint_get(&journal->fields), true);
    row->untraced = untraced;
    if (untraced) {
        add_note(row, run_get_text(journal->run, &journal->fields));
        struct cursor path = journal->fields;
        row->untraced_path = run_get_path(journal->run, &path);
    }
    row->program = run_get_base_name(journal->run, &journal->fields);
    row->command = run_get_command(journal->run, &journal->fields);
    read_pipes(journal, row);
    row->cpu_count = (uint32_t)varint_get(&journal->fields);
    row->first_cpu = (uint32_t)varint_get(&journal->fields);
    if (row->ppid == 0)
        take_outsider(journal, row);
}

static void read_fork(struct journal *journal)
{
    uint64_t pid = varint_get(&journal->fields), pid_namespace = varint_get(&journal->fields);
    uint64_t birth_ns = varint_get(&journal->fields);
    struct process *parent = state_of(journal, pid, pid_namespace)->row;
    /* The parent may have called exec before the child could write. */
    while (parent && parent->replaced && parent->birth.realtime_ns != birth_ns)
        parent = parent->replaced;
    struct process *row = add_row(journal, (int64_t)pid, false);
    row->parent = parent;
    row->forked = true;
    if (!parent)
        return;
    row->cpu_count = parent->cpu_count;
    row->first_cpu = parent->first_cpu;
    row->program = parent->program;
    row->command = parent->command;
    /* It has its parent's libraries. */
    EACH (reason, parent->unseen)
        add_unseen(row, *reason, parent->unseen_categories);
}

static void read_counter(struct journal *journal, struct process *row)
{
    struct counter_total counter = {.event = run_get_text(journal->run, &journal->fields)};
    counter.value = counter.since_pid_started = entry_get_optional(&journal->fields);
    counter.running_percent = (double)varint_get(&journal->fields) / 100;
    if (!counter.event)
        return;
    if (varint_get(&journal->fields) && row->replaced && counter.value != UNKNOWN) {
        counter.value = UNKNOWN;
        EACH (earlier, row->replaced->counters)
            if (strcmp(earlier->event, counter.event) == 0 && earlier->since_pid_started >= 0 &&
                earlier->since_pid_started <= counter.since_pid_started)
                counter.value = counter.since_pid_started - earlier->since_pid_started;
    }
    *PUSH(row->counters) = counter;
}

static void read_end(struct journal *journal, enum process_status status)
{
    struct process *row = subject_row(journal);
    if (!row || row->reaped)
        return;
    row->status = status;
    row->death = journal->subject.when;
    row->code = (int)(varint_get(&journal->fields) & 0xFF);
    row->omitted[OMITTED_UNCOUNTED] += varint_get(&journal->fields);
    row->main_thread_name = run_get_text(journal->run, &journal->fields);
    int64_t cpu_ns = (int64_t)varint_get(&journal->fields);
    row->main_thread_cpu_ns = cpu_ns > 0 ? cpu_ns : UNKNOWN;
    row->counters.count = 0;
    for (uint64_t left = varint_get(&journal->fields); left > 0 && !journal->fields.overrun; left--)
        read_counter(journal, row);
    const char *successor = run_get_text(journal->run, &journal->fields);
    if (successor && status == STATUS_EXEC)
        await(journal, successor, row->ppid);
    row->main_thread_sleeps = entry_get_optional(&journal->fields);
    row->main_thread_preemptions = entry_get_optional(&journal->fields);
    if (row->forked)
        read_pipes(journal, row);
}

static void read_exec_failed(struct journal *journal)
{
    struct process *row = subject_row(journal);
    subject_state(journal)->awaited = NULL;
    if (row && row->untraced && row->status == STATUS_UNKNOWN) {
        row->cancelled = true;
        row = subject_state(journal)->row = row->replaced;
    }
    if (row && row->status == STATUS_EXEC) {
        row->status = STATUS_UNKNOWN;
        row->death = (struct anchor){0};
        row->counters.count = 0;
        row->main_thread_cpu_ns = row->main_thread_sleeps = row->main_thread_preemptions = UNKNOWN;
    }
}

static struct launch *subject_launch(const struct journal *journal)
{
    struct launch *found = NULL;
    EACH (launch, journal->run->launches)
        if (launch->host == journal->host && launch->pid == journal->subject.pid &&
            launch->pid_namespace == journal->subject.pid_namespace)
            found = launch;
    return found;
}

static void read_reaped(struct journal *journal)
{
    if (subject_state(journal)->awaited)
        add_awaited(journal, subject_state(journal));
    struct process *row = subject_row(journal);
    const struct launch *launch = row ? NULL : subject_launch(journal);
    int status = (int)varint_get(&journal->fields);
    if (launch) {
        row = add_agentless(journal, UNKNOWN, launch->start, launch->program);
        row->command = launch->command;
    } else if (row && row->status == STATUS_EXEC) {
        row = add_agentless(journal, row->ppid, row->death, NULL);
    }
    if (!row || row->reaped)
        return;
    row->reaped = true;
    row->reaped_realtime_ns = journal->subject.when.realtime_ns;
    row->death_by_parent = !row->death.realtime_ns;
    if (row->death_by_parent)
        row->death = journal->subject.when;
    row->status = WIFSIGNALED(status) ? STATUS_SIGNAL : STATUS_EXIT;
    row->code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
}

static void read_launch(struct journal *journal)
{
    struct launch launch = {.host = journal->host,
                            .pid = journal->subject.pid,
                            .pid_namespace = journal->subject.pid_namespace,
                            .start = journal->subject.when,
                            .status = -1};
    launch.program = run_get_base_name(journal->run, &journal->fields);
    launch.command = run_get_command(journal->run, &journal->fields);
    *PUSH(journal->run->launches) = launch;
}

static void read_finish(struct journal *journal)
{
    struct launch *launch = subject_launch(journal);
    if (launch) {
        launch->end = journal->subject.when;
        launch->status = (int)(uint32_t)(varint_get(&journal->fields) - 1);
    }
}

static void read_unmeasured(struct journal *journal)
{
    struct unmeasured missing = {.event = run_get_text(journal->run, &journal->fields)};
    missing.requested = varint_get(&journal->fields);
    missing.reason = run_get_text(journal->run, &journal->fields);
    if (missing.event)
        *PUSH(journal->run->unmeasured) = missing;
}

static void read_files(struct journal *journal)
{
    struct run *run = journal->run;
    struct process *row = subject_row(journal);
    const char *name = run_get_path(run, &journal->fields);
    if (!row || !name || strchr(name, '/') || !span_matches_any(span_of(name), "*" TRACE_SUFFIX))
        return;
    row->trace_path = pool_adopt(&run->pool, format("%s/%s", run->directory, name));
    row->live_path = run_get_path(run, &journal->fields);
}

static void read_loss(struct journal *journal)
{
    const char *note = run_get_text(journal->run, &journal->fields);
    if (note)
        *PUSH(journal->run->losses) = note;
}

static void read_entry(struct journal *journal, unsigned kind)
{
    journal->subject.pid = varint_get(&journal->fields);
    journal->subject.pid_namespace = varint_get(&journal->fields);
    journal->subject.when = entry_get_anchor(&journal->fields);
    switch (kind) {
    case JOURNAL_LAUNCH:
        read_launch(journal);
        break;
    case JOURNAL_FINISH:
        read_finish(journal);
        break;
    case JOURNAL_START:
    case JOURNAL_START_UNTRACED:
        read_start(journal, kind == JOURNAL_START_UNTRACED);
        break;
    case JOURNAL_SPAWNED:
        read_spawned(journal);
        break;
    case JOURNAL_FORK:
        read_fork(journal);
        break;
    case JOURNAL_EXIT:
    case JOURNAL_EXEC:
        read_end(journal, kind == JOURNAL_EXIT ? STATUS_EXIT : STATUS_EXEC);
        break;
    case JOURNAL_EXEC_FAILED:
        read_exec_failed(journal);
        break;
    case JOURNAL_REAPED:
        read_reaped(journal);
        break;
    case JOURNAL_NOTE:
        add_note(subject_row(journal), run_get_text(journal->run, &journal->fields));
        break;
    case JOURNAL_UNSEEN:
        read_unseen(journal);
        break;
    case JOURNAL_LOSS:
        read_loss(journal);
        break;
    case JOURNAL_UNMEASURED:
        read_unmeasured(journal);
        break;
    case JOURNAL_FILES:
        read_files(journal);
        break;
    case JOURNAL_CLOCK:
    case JOURNAL_HOST:
    case JOURNAL_FIRST_RANK:
        hosts_read_entry(journal->run, journal->host, kind, &journal->subject, &journal->fields);
        break;
    default:
        break;
    }
}

int journal_parse(struct run *run, const char *host, const char *path, struct bytes contents)
{
    struct journal journal = {.run = run, .host = host};
    struct journal_header header;
    size_t used = 0, false_entries = 0;
    unsigned version = 0, kind;
    for (size_t at = 0; at + sizeof header < contents.size && false_entries < MAX_FALSE_ENTRIES;) {
        memcpy(&header, contents.data + at, sizeof header);
        const uint8_t *start = contents.data + at + sizeof header;
        struct cursor rest = {.at = start, .end = contents.data + contents.size};
        bool marked = (header.magic & 0xFFFFFF) == JOURNAL_MAGIC;
        if (!marked || !entry_next(&rest, &kind, &journal.fields) ||
            header.checksum != trace_checksum(start, (size_t)(rest.at - start))) {
            false_entries += marked;
            at++;
            continue;
        }
        size_t size = (size_t)(rest.at - contents.data) - at;
        at += size;
        if (header.magic >> 24 > TRACE_VERSION) {
            version = header.magic >> 24;
            continue;
        }
        used += size;
        read_entry(&journal, kind);
    }
    add_all_awaited(&journal);
    dictionary_clear(&journal.pids, free);
    /* The version is outside the checksum, so one newer entry among ours is damage. */
    if (version && used == 0)
        return run_refuse_version(path, version);
    if (used < contents.size || used == 0)
        run_add_damage(run, "%s: skipped %zu of its %zu bytes, so processes may be missing", path,
                       contents.size - used, contents.size);
    return 0;
}
