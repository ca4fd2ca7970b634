/*
 * The dependencies between ranks. All ranks are read in the order of time here, on aligned clocks,
 * so a receive simply takes the oldest send of its channel, which has always been read by then.
 */
#include "analysis/path/builder.h"

#include "analysis/mpi/facts.h"

/* A shorter call has waited for nobody whom MPI does not oblige it to wait for. */
#define BLOCKED_NS 20000

/* Past this many, further collectives have no dependencies. Only those that lack a member stay
 * open. */
#define MAX_OPEN_COLLECTIVES (1 << 18)

enum { CALL = MPI_FACT_KINDS };

/* The sequences of the two collectives that have none. */
enum { SEQUENCE_OF_INIT = 0, SEQUENCE_OF_FINALIZE = -1 };

struct collective {
    struct group *group;
    uint64_t sequence;
    struct point *arrivals, *root;
    struct phase phase;
    size_t entered, left;
};

struct group {
    int64_t number; /* of its communicator */
    size_t members; /* that were recorded */
    struct map collectives;
    struct window preempted; /* the latest time that a member had no CPU in a collective */
};

struct request {
    struct mpi_state *receiver; /* of a send */
    struct group *group;        /* of a collective */
    uint64_t sequence;
    enum mpi_need need;
};

struct mpi_state {
    int64_t job, rank;
    struct group *world;
    struct map groups;   /* by its own ids of communicators */
    struct map channels; /* to it, by sender */
    struct map requests;
    bool may_lack_receives, awaits_recording;
    /* Its latest entries into calls that move the data of a large message. */
    struct point *receiving, *completing;
    int64_t receives, wildcards; /* in the current phase */

    uint32_t caller;         /* the line that made its latest call */
    struct group *waits_in;  /* whose blocking collective that is; or NULL */
    struct window preempted; /* the latest time that the line had no CPU */
};

struct mpi_world {
    struct map ranks; /* by job and rank */
    struct dictionary groups;
    size_t open_collectives;
};

static bool classify(const struct graph_request *request, const struct function *function,
                     struct role *role)
{
    (void)request;
    if (strcmp(function->api, "mpi") != 0)
        return false;
    role->layout = mpi_layout_of(function);
    role->action = function->fact ? role->layout.kind : CALL;
    role->parameter = function->fact ? -1 : function_parameter(function, "source");
    bool moves_data =
        role->action >= FACT_SENT && role->action <= FACT_ACCESSED && role->action != FACT_UNSEEN;
    role->polls = mpi_function_polls(function);
    if (moves_data || role->action == FACT_BEGAN || role->action == FACT_FINISHED ||
        role->parameter >= 0 || role->polls)
        role->relevance = ALWAYS;
    if (moves_data)
        role->kind = ACTIVITY_NETWORK;
    return true;
}

/* ---- Ranks and communicators ---- */

static uint64_t rank_key(int64_t job, int64_t rank)
{
    return (uint64_t)job << 32 | (uint32_t)rank;
}

static struct group *join_group(struct mpi_world *world, int64_t job, int64_t communicator)
{
    const int64_t key[] = {communicator ? 0 : job, communicator};
    struct group *group = dictionary_value(&world->groups, KEY_OF(key), sizeof *group);
    group->number = communicator;
    group->members++;
    return group;
}

static void add_rank(struct builder *builder, struct process_state *state)
{
    const struct process *process = state->process;
    struct mpi_state *mpi = state->mpi = allocate(sizeof *mpi);
    mpi->job = process->job;
    mpi->rank = process->rank;
    mpi->world = join_group(builder->mpi, process->job, 0);
    mpi->awaits_recording = builder->request->run->was_paused;
    mpi->may_lack_receives = builder->request->run->was_paused || builder->is_damaged ||
                             process->omitted[OMITTED_FACT] ||
                             !process_saw_every_call(process, CATEGORY_MPI);
    EACH_SLOT (slot, process->communicators) {
        int64_t number = ((const struct communicator *)slot->value)->number;
        map_set(&mpi->groups, slot->key,
                number ? join_group(builder->mpi, process->job, number) : mpi->world);
    }
    map_set(&builder->mpi->ranks, rank_key(process->job, process->rank), mpi);
}

/* NULL for a process that is no rank. */
static struct mpi_state *mpi_of(struct builder *builder, const struct thread_line *thread)
{
    if (!builder->mpi) {
        builder->mpi = allocate(sizeof *builder->mpi);
        EACH (process, builder->request->run->processes)
            if ((*process)->rank >= 0 && builder->states[(*process)->number].is_selected)
                add_rank(builder, &builder->states[(*process)->number]);
    }
    return thread->state->mpi;
}

static struct mpi_state *peer_of(struct builder *builder, const struct thread_line *thread,
                                 const struct call_record *record)
{
    int64_t peer = out_value(record_field(record, MPI_PEER));
    return peer == UNKNOWN ? NULL
                           : map_get(&builder->mpi->ranks, rank_key(thread->state->mpi->job, peer));
}

void mpi_prefetch(const struct mpi_state *mpi, unsigned depth)
{
    if (depth < PREFETCH_DEPTH) {
        prefetch_bytes(mpi, sizeof *mpi);
        return;
    }
    const struct map *maps[] = {&mpi->groups, &mpi->channels};
    for (size_t i = 0; i < LENGTH(maps); i++)
        if (maps[i]->count > 0)
            prefetch_bytes(maps[i]->slots, 2 * (size_t)CACHE_LINE);
    __builtin_prefetch(mpi->receiving);
}

/* ---- Ranks with no CPU ---- */

void mpi_note_preemption(const struct thread_line *thread, struct window interval)
{
    struct mpi_state *mpi = thread->state->mpi;
    if (!mpi || mpi->caller != thread->line.id)
        return;
    mpi->preempted = interval;
    if (mpi->waits_in)
        mpi->waits_in->preempted = interval;
}

/* A transfer stands still while the other side has no CPU, and that is not the network's fault. */
static void note_peer(struct wait *wait, struct window preempted)
{
    if (preempted.until_ns > wait->peer_preempted.until_ns)
        wait->peer_preempted = preempted;
}

/* ---- Messages ---- */

static uint64_t envelope_of(const struct thread_line *thread, const struct call_record *record)
{
    const struct group *group =
        map_get(&thread->state->mpi->groups, record_field(record, MPI_COMMUNICATOR));
    return (uint64_t)(group ? group->number : 0) << 32 | (uint32_t)record_field(record, MPI_TAG);
}

static struct request *open_request(struct mpi_state *mpi, const struct call_record *record)
{
    uint64_t number = record_field(record, MPI_REQUEST);
    return number ? map_value(&mpi->requests, number, sizeof(struct request)) : NULL;
}

static void send(struct builder *builder, struct thread_line *thread,
                 const struct call_record *record, struct point *entry)
{
    struct mpi_state *receiver = peer_of(builder, thread, record);
    struct request *request = open_request(thread->state->mpi, record);
    if (request)
        request->receiver = receiver;
    if (receiver)
        queue_add(&builder->lines,
                  map_value(&receiver->channels, (uint64_t)thread->state->mpi->rank,
                            sizeof(struct point_queue)),
                  point_share(entry), envelope_of(thread, record));
}

/* For what a call need not wait for, but may. */
static void join_if_waited(struct lines *lines, struct wait *wait, const struct point *point)
{
    if (wait_covers(wait, point) &&
        (wait->ends_polls || wait->end_ns - wait->line->now_ns > BLOCKED_NS))
        wait_join(lines, wait, point);
}

static void await_receiver(struct lines *lines, struct wait *wait, const struct mpi_state *receiver)
{
    join_if_waited(lines, wait, receiver->receiving);
    note_peer(wait, receiver->preempted);
}

static void receive(struct builder *builder, struct thread_line *thread,
                    const struct call_record *record, struct wait *wait)
{
    struct lines *lines = &builder->lines;
    struct mpi_state *mpi = thread->state->mpi, *sender = peer_of(builder, thread, record);
    uint64_t peer = (uint64_t)out_value(record_field(record, MPI_PEER)),
             envelope = envelope_of(thread, record);
    struct point_queue *channel = map_get(&mpi->channels, peer);
    if (!channel)
        return;
    if (record->role->action == FACT_PROBED) {
        wait_join(lines, wait, queue_peek(channel, envelope));
        return;
    }
    struct point *sent = queue_take(lines, channel, envelope, mpi->may_lack_receives ? wait : NULL);
    wait_join(lines, wait, sent);
    if (sender && sent && !wait_covers(wait, sent))
        join_if_waited(lines, wait, sender->completing);
    if (sender)
        note_peer(wait, sender->preempted);
    point_release(lines, sent);
    /* Thousands of ranks may each hear from all the others, once. */
    if (channel->count == 0 && mpi->channels.count > 16) {
        queue_free(lines, channel);
        free(map_take(&mpi->channels, peer));
    }
}

/* ---- Collectives ---- */

static void close_collective(struct builder *builder, struct collective *collective)
{
    map_take(&collective->group->collectives, collective->sequence);
    builder->mpi->open_collectives--;
    point_release(&builder->lines, collective->arrivals);
    point_release(&builder->lines, collective->root);
    free(collective);
}

static uint64_t sequence_of(const struct call_record *record)
{
    return record->role->action == FACT_BEGAN      ? SEQUENCE_OF_INIT
           : record->role->action == FACT_FINISHED ? (uint64_t)SEQUENCE_OF_FINALIZE
                                                   : record_field(record, MPI_SEQUENCE);
}

static struct group *group_of(const struct mpi_state *mpi, const struct call_record *record)
{
    if (record->role->action != FACT_COLLECTIVE)
        return mpi->world;
    return sequence_of(record) ? map_get(&mpi->groups, record_field(record, MPI_COMMUNICATOR))
                               : NULL;
}

static enum mpi_need need_of(const struct call_record *record)
{
    return record->role->action == FACT_COLLECTIVE ? (enum mpi_need)record_field(record, MPI_NEED)
                                                   : NEEDS_NOBODY;
}

/*
 * A phase ends where all ranks meet. A rank that mostly receives from any source hands work out, as
 * a task farm's master does, and is not expected to take a share.
 */
static void end_phase(struct builder *builder, struct thread_line *thread,
                      struct collective *collective)
{
    struct mpi_state *mpi = thread->state->mpi;
    bool shares = collective->sequence != SEQUENCE_OF_INIT && 2 * mpi->wildcards <= mpi->receives;
    line_arrive(&builder->lines, &thread->line, shares ? &collective->phase : NULL);
    if (shares)
        builder->lines.graph->lines.items[thread->line.id].peers = PEERS_RANKS;
    mpi->receives = mpi->wildcards = 0;
    if (collective->entered == collective->group->members)
        phase_close(&builder->lines, &collective->phase, BALANCE_RANKS);
}

static void enter_collective(struct builder *builder, struct thread_line *thread,
                             const struct call_record *record, struct point *entry)
{
    struct mpi_state *mpi = thread->state->mpi;
    struct group *group = group_of(mpi, record);
    struct collective *collective =
        group ? map_get(&group->collectives, sequence_of(record)) : NULL;
    if (!collective && group && builder->mpi->open_collectives < MAX_OPEN_COLLECTIVES) {
        collective = map_value(&group->collectives, sequence_of(record), sizeof *collective);
        *collective = (struct collective){group, .sequence = sequence_of(record)};
        builder->mpi->open_collectives++;
    }
    if (!collective)
        return;
    struct request *request = open_request(mpi, record);
    collective->entered++;
    line_post_to(&builder->lines, &thread->line, entry->time_ns, &collective->arrivals);
    if (out_value(record_field(record, MPI_ROOT)) == mpi->rank)
        point_replace(&builder->lines, &collective->root, point_share(entry));
    if (request)
        *request = (struct request){
            .group = group, .sequence = collective->sequence, .need = need_of(record)};
    else
        mpi->waits_in = group;
    if (group->members == mpi->world->members &&
        (record->role->action != FACT_COLLECTIVE ||
         (need_of(record) == NEEDS_ALL && !record_field(record, MPI_ROOT))))
        end_phase(builder, thread, collective);
}

static void leave_collective(struct builder *builder, struct group *group, uint64_t sequence,
                             enum mpi_need need, struct wait *wait)
{
    struct collective *collective = group ? map_get(&group->collectives, sequence) : NULL;
    if (!collective)
        return;
    note_peer(wait, group->preempted);
    if (need == NEEDS_ROOT)
        wait_join(&builder->lines, wait, collective->root);
    if (need == NEEDS_ALL)
        wait_join(&builder->lines, wait, collective->arrivals);
    else if (need != NEEDS_ROOT || !wait_covers(wait, collective->root))
        join_if_waited(&builder->lines, wait, collective->arrivals);
    if (++collective->left >= group->members)
        close_collective(builder, collective);
}

/* ---- Calls ---- */

static bool is_fruitless_poll(const struct path_call *call)
{
    return call->records.count == 1 && call->records.items[0].role->polls;
}

static void enter(struct builder *builder, struct thread_line *thread)
{
    struct lines *lines = &builder->lines;
    struct line *line = &thread->line;
    struct mpi_state *mpi = mpi_of(builder, thread);
    struct point *entry = NULL;
    if (mpi)
        mpi->caller = line->id;
    /* Until its first recorded call, a rank may have been waiting in one that was not. */
    if (mpi && mpi->awaits_recording && line->now_ns >= lines->graph->window.from_ns) {
        line_arrive(lines, line, NULL);
        mpi->awaits_recording = false;
    }
    if (is_fruitless_poll(&thread->call)) {
        line->current =
            call_activity(lines, line, ACTIVITY_NETWORK, thread->call.name, thread->call.site);
        line_poll(lines, line, thread->call.end_ns, true, false);
        return;
    }
    EACH (record, thread->call.records) {
        const int action =
            mpi && record->role->topic == &mpi_path_topic ? record->role->action : FACT_NONE;
        if (action == CALL && record->role->parameter >= 0) {
            mpi->receives++;
            mpi->wildcards += (int32_t)record->values[record->role->parameter] < 0 &&
                              thread->call.records.count > 1;
        }
        if (action == FACT_NONE || action == CALL || action == FACT_PROBED ||
            action == FACT_REQUESTED || action == FACT_ACCESSED)
            continue;
        entry = entry ? entry : line_post(lines, line, line->now_ns);
        const struct request *request =
            action == FACT_COMPLETED ? map_get(&mpi->requests, record_field(record, MPI_REQUEST))
                                     : NULL;
        if (action == FACT_SENT)
            send(builder, thread, record, entry);
        else if (action == FACT_POSTED || action == FACT_RECEIVED)
            point_replace(lines, &mpi->receiving, point_share(entry));
        else if (request && request->receiver)
            point_replace(lines, &mpi->completing, point_share(entry));
        else if (action == FACT_COLLECTIVE || action == FACT_BEGAN || action == FACT_FINISHED)
            enter_collective(builder, thread, record, entry);
    }
    point_release(lines, entry);
}

static void complete(struct builder *builder, struct mpi_state *mpi,
                     const struct call_record *record, struct wait *wait)
{
    if (record_field(record, MPI_OUTCOME) == OUTCOME_CANCELLING)
        return;
    struct request *request OWNED = map_take(&mpi->requests, record_field(record, MPI_REQUEST));
    if (request && request->receiver)
        await_receiver(&builder->lines, wait, request->receiver);
    else if (request)
        leave_collective(builder, request->group, request->sequence, request->need, wait);
}

static void leave(struct builder *builder, struct thread_line *thread)
{
    struct mpi_state *mpi = thread->state->mpi;
    struct wait wait = call_wait(thread);
    bool communicates = false, begins = false;
    wait.ends_polls =
        thread->line.polling.tests && line_is_polling(&thread->line, thread->line.now_ns);
    EACH (record, thread->call.records) {
        const int action =
            mpi && record->role->topic == &mpi_path_topic ? record->role->action : FACT_NONE;
        if (action == FACT_NONE || action == CALL)
            continue;
        const bool blocks = !record_field(record, MPI_REQUEST);
        const struct mpi_state *receiver =
            action == FACT_SENT && blocks ? peer_of(builder, thread, record) : NULL;
        communicates = true;
        begins |= action == FACT_BEGAN;
        if (receiver)
            await_receiver(&builder->lines, &wait, receiver);
        else if (action == FACT_RECEIVED || action == FACT_PROBED)
            receive(builder, thread, record, &wait);
        else if (action == FACT_COMPLETED)
            complete(builder, mpi, record, &wait);
        else if ((action == FACT_COLLECTIVE && blocks) || action == FACT_BEGAN ||
                 action == FACT_FINISHED)
            leave_collective(builder, group_of(mpi, record), sequence_of(record), need_of(record),
                             &wait);
    }
    if (mpi)
        mpi->waits_in = NULL;
    if (communicates)
        wait_end(&builder->lines, &wait);
    /* The time in MPI_Init is not work that the ranks could share. */
    if (begins)
        line_arrive(&builder->lines, &thread->line, NULL);
}

static bool lacks_send(struct builder *builder, const struct thread_line *thread,
                       const struct call_record *record)
{
    struct point_queue *channel =
        map_get(&thread->state->mpi->channels, (uint64_t)out_value(record_field(record, MPI_PEER)));
    return !(channel && queue_peek(channel, envelope_of(thread, record))) &&
           peer_of(builder, thread, record);
}

static bool lacks_member(const struct group *group, uint64_t sequence, enum mpi_need need)
{
    const struct collective *collective = group ? map_get(&group->collectives, sequence) : NULL;
    return collective && (need == NEEDS_ALL ? collective->entered < group->members
                                            : need == NEEDS_ROOT && !collective->root);
}

static bool lacks_cause(struct builder *builder, struct thread_line *thread)
{
    const struct mpi_state *mpi = thread->state->mpi;
    if (!builder->has_hosts || !mpi || mpi->may_lack_receives)
        return false;
    EACH (record, thread->call.records) {
        const int action =
            record->role->topic == &mpi_path_topic ? record->role->action : FACT_NONE;
        const struct request *request =
            action == FACT_COMPLETED ? map_get(&mpi->requests, record_field(record, MPI_REQUEST))
                                     : NULL;
        if (((action == FACT_RECEIVED || action == FACT_PROBED) &&
             lacks_send(builder, thread, record)) ||
            (action == FACT_COLLECTIVE && !record_field(record, MPI_REQUEST) &&
             lacks_member(group_of(mpi, record), sequence_of(record), need_of(record))) ||
            (request && lacks_member(request->group, request->sequence, request->need)))
            return true;
    }
    return false;
}

static void free_rank(struct builder *builder, struct mpi_state *mpi)
{
    EACH_SLOT (slot, mpi->channels)
        queue_free(&builder->lines, slot->value);
    map_clear(&mpi->channels, free);
    map_clear(&mpi->groups, NULL);
    map_clear(&mpi->requests, free);
    free(mpi);
}

void mpi_free_world(struct builder *builder)
{
    struct mpi_world *world OWNED = builder->mpi;
    if (!world)
        return;
    EACH (process, builder->request->run->processes)
        if (builder->states[(*process)->number].mpi)
            free_rank(builder, builder->states[(*process)->number].mpi);
    EACH (entry, world->groups)
        map_clear(&((struct group *)entry->value)->collectives, free);
    dictionary_clear(&world->groups, free);
    map_clear(&world->ranks, NULL);
}

const struct path_topic mpi_path_topic = {classify, enter, leave, lacks_cause};
