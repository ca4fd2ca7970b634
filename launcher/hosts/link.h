/* A connection of calltap's own to `calltap remote serve` on another host. */
#ifndef CALLTAP_HOSTS_LINK_H
#define CALLTAP_HOSTS_LINK_H

#include "launcher/hosts/channel.h"
#include "launcher/hosts/contacts.h"

#define GREETING "calltap-remote"
#define PROTOCOL_VERSION 1

struct link {
    struct channel channel;
    const char *run; /* on this host */
    const struct contact *contact;
    pid_t transport;
    int errors;           /* the transport's stderr */
    char *host, *program; /* as it calls itself */
    int64_t ahead_ns;     /* of this host's wall clock */
    char *problem;        /* the cause and the remedy; NULL until something fails */
};

/*
 * Connects, hands over the settings, and compares the clocks. Once something has failed, every
 * function here does nothing and returns false.
 */
bool link_open(struct link *link, const char *run, const struct contact *contact);

/* Sends a line, frees it, and receives the answer. */
bool link_ask(struct link *link, struct text *line);
bool link_receive(struct link *link);
bool link_fail(struct link *link, const char *format, ...) PRINTF(2, 3);

/* Adds the run's window of recording, on the other host's clock. */
void link_add_window(const struct link *link, struct text *line);

void link_close(struct link *link);

/*
 * Calls `visit` for each contact, many at a time, each in a process with none of this one's files.
 * 0, or the negative errno for which the outcome of a visit is not in the journal.
 */
int visit_all(const char *run, contact_list contacts,
              void (*visit)(const char *run, struct contact *contact));

/* Sets what reports say of a host under `topic`. A NULL `text` takes that back. */
void record_problem(const char *run, const char *topic, const char *name, const char *text);

#endif
