/*
 * How to reach again the hosts that a run has reached. A contact holds a command, so it is kept in
 * the user's own temporary directory, and never in the run, which others may hand round.
 */
#ifndef CALLTAP_HOSTS_CONTACTS_H
#define CALLTAP_HOSTS_CONTACTS_H

#include "launcher/runs/runs.h"

struct contact {
    const char *name;              /* as the user knows the host */
    const char *program;           /* calltap there; empty before the first visit */
    const char *directory;         /* the run there; likewise */
    const char *working_directory; /* of the transport, whose options may be relative paths */
    const char *agent_socket;      /* its SSH_AUTH_SOCK, or empty */
    name_list transport;           /* one more word is run as a shell command there */
    bool is_a_guess;               /* nothing of the run is known to have been there */
};

typedef VECTOR(struct contact) contact_list;

/* A contact that has not been visited, reached from this directory and with this agent. */
struct contact contact_new(const char *name, name_list transport, struct pool *pool);

/* Keeps other processes from this contact. Returns the lock's descriptor, or -1. */
int contact_lock(const char *run, const struct contact *contact, bool wait);

/* Fills in what an earlier visit has stored. False where there was none. */
bool contact_load(const char *run, struct contact *contact, struct pool *pool);

int contact_store(const char *run, const struct contact *contact);
void contact_forget(const char *run, const struct contact *contact);

/* The caller frees its items. */
contact_list contacts_of(const char *run, struct pool *pool);

#endif
