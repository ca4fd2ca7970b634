/* ssh's command line. */
#ifndef CALLTAP_HOSTS_SSH_H
#define CALLTAP_HOSTS_SSH_H

#include "launcher/runs/runs.h"

struct ssh_command {
    const char *destination; /* as it was written */
    const char *host;        /* without user or port */
    size_t command_at;       /* the index of the first word of the remote command, or of the NULL */
    bool runs_nothing;       /* it only forwards, asks a question or starts a subsystem */
    bool chooses_terminal;
    name_list connection; /* the options that say how to reach the host */
};

/* False for a command line that ssh itself would refuse, or that has an option unknown here. */
bool ssh_parse(char *const *words, struct pool *pool, struct ssh_command *ssh);

/* The words that run one more word as a command there, with no terminal, prompt or forwarding. */
name_list ssh_transport(const char *program, const struct ssh_command *ssh, struct pool *pool);

#endif
