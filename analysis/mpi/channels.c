/*
 * Pairing sends with receives. Messages of one communicator, sender, receiver and tag never
 * overtake each other, so on such a channel the nth send meets the nth receive, counted as they
 * were posted.
 */
#include "analysis/mpi/matcher.h"

#define ANY_TAG (-1)

/* Past this many, a wildcard that is still open is taken to be for some other message. */
#define MAX_STALLED 65536

/* A send, a receive or a probe. */
struct end {
    TAILQ_ENTRY(end) link;
    struct rank *rank;
    struct member *member;
    struct channel *channel; /* while it is in its queue */
    struct end *partner;
    struct blocked *blocked;
    struct mpi_part part;
    int64_t peer, tag, bytes;
    uint64_t serial;
    uint64_t unseen; /* it stands for so many that were only counted */
    bool is_send, is_probe, is_wildcard;
    bool ended, cancelling, unmatched;
};

struct channel {
    uint64_t key;
    struct member *from, *to;
    struct ends sends, receives;
    size_t receives_ended;
    bool stalled;
};

static void end_free(struct end *end)
{
    if (!end)
        return;
    blocked_release(end->blocked);
    free(end);
}

static void blame(const struct end *send, const struct end *receive)
{
    blocked_blame(receive->blocked, LATE_SENDER, send->part.process, &send->part.began);
    /* A send that returned before its receive was posted had been buffered. */
    if (!receive->is_probe && receive->part.began.start_ns < send->part.ended.end_ns)
        blocked_blame(send->blocked, LATE_RECEIVER, receive->part.process, &receive->part.began);
}

/* Once its other side is known, or known to be missing, and both have ended. */
static void deliver_if_done(struct end *end)
{
    struct end *other = end->partner;
    if (end->channel || !end->ended || (other && !other->ended))
        return;
    const struct end *send = end->is_send ? end : other, *receive = end->is_send ? other : end;
    const struct mpi_listener *listener = end->rank->listener;
    if (other)
        blame(send, receive);
    if (listener->message && (send || !(end->part.is_open || end->is_probe))) {
        struct mpi_message message = {.send = send ? send->part : (struct mpi_part){0},
                                      .receive = receive ? receive->part : (struct mpi_part){0},
                                      .sender = send ? send->part.process->rank : end->peer,
                                      .receiver = receive ? receive->part.process->rank : end->peer,
                                      .communicator =
                                          end->member ? end->member->group->number : UNKNOWN,
                                      .tag = end->tag,
                                      .bytes = send ? send->bytes : end->bytes,
                                      .unmatched = end->unmatched};
        listener->message(listener->context, &message);
    }
    end_free(end);
    end_free(other);
}

static void dequeue(struct end *end)
{
    struct channel *channel = end->channel;
    struct ends *queue = end->is_send ? &channel->sends : &channel->receives;
    TAILQ_REMOVE(queue, end, link);
    channel->receives_ended -= !end->is_send && end->ended;
    end->channel = NULL;
}

static void end_unpaired(struct end *end, bool unmatched)
{
    dequeue(end);
    end->unmatched = unmatched;
    if (end->unseen)
        end_free(end);
    else
        deliver_if_done(end);
}

static void use_up(struct end *end, uint64_t count)
{
    if (end->unseen > count)
        end->unseen -= count;
    else
        end_unpaired(end, false);
}

static void pair(struct end *send, struct end *receive)
{
    if (receive->is_probe) {
        if (!send->unseen)
            blame(send, receive);
        end_unpaired(receive, false);
    } else if (send->unseen || receive->unseen) {
        uint64_t count = send->unseen < receive->unseen ? send->unseen : receive->unseen;
        use_up(send, count ? count : 1);
        use_up(receive, count ? count : 1);
    } else {
        dequeue(send);
        dequeue(receive);
        send->partner = receive;
        receive->partner = send;
        deliver_if_done(send);
    }
}

static bool may_be_overtaken(const struct channel *channel, const struct end *receive)
{
    const struct end *wildcard;

    TAILQ_FOREACH(wildcard, &channel->to->wildcards, link)
    {
        if (wildcard->serial > receive->serial)
            break;
        if ((wildcard->peer == UNKNOWN || wildcard->peer == receive->peer) &&
            (wildcard->tag == ANY_TAG || wildcard->tag == receive->tag))
            return true;
    }
    return false;
}

/* The receive that is sure to have had the channel's next message, or NULL. */
static struct end *next_receive(struct channel *channel)
{
    struct end *receive = TAILQ_FIRST(&channel->receives);
    /* Messages do not overtake, so the first receive has its message once any has ended. */
    if (!receive || channel->receives_ended == 0 || receive->cancelling)
        return NULL;
    if (!may_be_overtaken(channel, receive))
        return receive;
    if (channel->receives_ended > MAX_STALLED) {
        tell_guess(receive->rank, &receive->part.began);
        return receive;
    }
    if (!channel->stalled)
        *PUSH(channel->to->stalled) = channel;
    channel->stalled = true;
    return NULL;
}

static bool was_recorded_whole(const struct rank *rank)
{
    return rank->finished && !rank->uncertain;
}

/* Pairs all that it can. An empty channel is freed, since programs may never use a tag twice. */
static void settle(struct channel *channel)
{
    const struct rank *sender = channel->from->rank, *receiver = channel->to->rank;
    for (;;) {
        struct end *send = TAILQ_FIRST(&channel->sends), *receive = next_receive(channel);
        if (send && send->cancelling)
            break;
        if (send && receive)
            pair(send, receive);
        else if (send && receiver->gone && TAILQ_EMPTY(&channel->receives))
            end_unpaired(send, was_recorded_whole(receiver));
        else if (receive && sender->gone)
            end_unpaired(receive, was_recorded_whole(sender));
        else
            break;
    }
    if (TAILQ_EMPTY(&channel->sends) && TAILQ_EMPTY(&channel->receives) && !channel->stalled)
        free(map_take(&channel->to->channels, channel->key));
}

static void retry_stalled(struct member *member)
{
    /* Each that stalls again is pushed at an index that the loop has passed. */
    size_t count = member->stalled.count;
    member->stalled.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct channel *channel = member->stalled.items[i];
        channel->stalled = false;
        settle(channel);
    }
}

static struct channel *channel_between(struct member *from, struct member *to, int64_t tag)
{
    uint64_t key = (uint64_t)from->rank->process->rank << 32 | (uint32_t)tag;
    struct channel *channel = map_get(&to->channels, key);
    if (!channel) {
        channel = must(malloc(sizeof *channel));
        *channel = (struct channel){.key = key, .from = from, .to = to};
        TAILQ_INIT(&channel->sends);
        TAILQ_INIT(&channel->receives);
        map_set(&to->channels, key, channel);
    }
    return channel;
}

static struct member *peer_of(const struct member *member, int64_t peer)
{
    return member && peer != UNKNOWN ? map_get(&member->group->members, (uint64_t)peer) : NULL;
}

static bool is_wanted(const struct rank *rank, const struct member *peer)
{
    if (rank->listener->across_hosts && peer && peer->rank->host == rank->host)
        return false;
    return rank->wanted || (peer && peer->rank->wanted);
}

/* Puts it in its channel, if there is another side to meet there. */
static void enqueue(struct end *end, struct member *peer)
{
    if (!peer || !is_wanted(end->rank, peer)) {
        if (end->unseen)
            end_free(end);
        else
            deliver_if_done(end);
        return;
    }
    struct channel *channel = end->channel = end->is_send
                                                 ? channel_between(end->member, peer, end->tag)
                                                 : channel_between(peer, end->member, end->tag);
    struct ends *queue = end->is_send ? &channel->sends : &channel->receives;
    struct end *before = TAILQ_LAST(queue, ends);
    while (before && before->serial > end->serial)
        before = TAILQ_PREV(before, ends, link);
    if (before)
        TAILQ_INSERT_AFTER(queue, before, end, link);
    else
        TAILQ_INSERT_HEAD(queue, end, link);
    channel->receives_ended += !end->is_send && end->ended;
    settle(channel);
}

static struct end *end_new(struct rank *rank, struct member *member, const struct mpi_fact *fact,
                           bool is_send)
{
    struct end *end = must(malloc(sizeof *end));
    *end = (struct end){.rank = rank,
                        .member = member,
                        .part = {rank->process, fact->call, fact->call, false},
                        .peer = mpi_number(fact, MPI_PEER),
                        .tag = (int32_t)mpi_field(fact, MPI_TAG),
                        .bytes = mpi_number(fact, MPI_BYTES),
                        .serial = is_send ? 0 : ++rank->receives_posted,
                        .is_send = is_send,
                        .is_probe = fact->kind == FACT_PROBED};
    return end;
}

static struct end *begin(struct rank *rank, const struct mpi_fact *fact, bool is_send, bool is_open)
{
    struct member *member = member_of(rank, fact);
    int64_t peer_rank = mpi_number(fact, MPI_PEER);
    struct member *peer = peer_of(member, peer_rank);
    if (peer_rank != UNKNOWN && !is_wanted(rank, peer))
        return NULL;
    struct end *end = end_new(rank, member, fact, is_send);
    end->ended = !is_open;
    end->part.is_open = is_open;
    end->blocked = is_open ? NULL : blocked_hold(rank, fact);
    end->is_wildcard =
        is_open && !is_send && member && (peer_rank == UNKNOWN || end->tag == ANY_TAG);
    if (end->is_wildcard)
        TAILQ_INSERT_TAIL(&member->wildcards, end, link);
    else
        enqueue(end, peer);
    return is_open ? end : NULL;
}

struct end *send_begin(struct rank *rank, const struct mpi_fact *fact)
{
    return begin(rank, fact, true, mpi_field(fact, MPI_REQUEST) != 0);
}

struct end *receive_begin(struct rank *rank, const struct mpi_fact *fact)
{
    return begin(rank, fact, false, fact->kind == FACT_POSTED);
}

void end_complete(struct end *end, const struct mpi_fact *fact)
{
    struct member *member = end->member;
    end->ended = true;
    end->part.is_open = !fact;
    end->cancelling = false;
    end->blocked = blocked_hold(end->rank, fact);
    if (fact)
        end->part.ended = fact->call;
    if (fact && fact->kind == FACT_RECEIVED && !end->is_send) {
        end->peer = mpi_number(fact, MPI_PEER);
        end->tag = (int32_t)mpi_field(fact, MPI_TAG);
        end->bytes = mpi_number(fact, MPI_BYTES);
    }
    if (end->is_wildcard) {
        end->rank->uncertain |= !fact;
        TAILQ_REMOVE(&member->wildcards, end, link);
        enqueue(end, fact ? peer_of(member, end->peer) : NULL);
        retry_stalled(member);
    } else if (end->channel) {
        end->channel->receives_ended += !end->is_send;
        settle(end->channel);
    } else {
        deliver_if_done(end);
    }
}

void end_cancelling(struct end *end)
{
    end->cancelling = end->channel != NULL;
}

void end_cancel(struct end *end)
{
    struct channel *channel = end->channel;
    struct end *other = end->partner;
    if (end->is_wildcard) {
        TAILQ_REMOVE(&end->member->wildcards, end, link);
        retry_stalled(end->member);
    } else if (channel) {
        dequeue(end);
        settle(channel);
    } else if (other) {
        /* It was paired before its cancellation was read, and so the other is to pair again. */
        other->partner = NULL;
        other->channel = NULL;
        enqueue(other, end->member);
    }
    end_free(end);
}

void channels_add_unseen(struct rank *rank, const struct mpi_fact *fact)
{
    struct member *member = member_of(rank, fact);
    for (int is_send = 0; is_send <= 1; is_send++) {
        uint64_t count = mpi_field(fact, is_send ? MPI_SENT : MPI_RECEIVED);
        if (count == 0)
            continue;
        struct end *end = end_new(rank, member, fact, is_send);
        end->unseen = count;
        end->ended = true;
        enqueue(end, peer_of(member, end->peer));
    }
}

void channels_close(struct member *member)
{
    VECTOR(struct channel *) channels = {0};
    EACH_SLOT (slot, member->channels)
        *PUSH(channels) = slot->value;
    EACH (channel, channels)
        settle(*channel);
    free(channels.items);
    free(member->stalled.items);
    map_clear(&member->channels, free);
}
