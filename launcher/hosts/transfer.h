/* Moving the files of a run from one host to another. */
#ifndef CALLTAP_HOSTS_TRANSFER_H
#define CALLTAP_HOSTS_TRANSFER_H

#include "formats/trace/run.h"
#include "launcher/hosts/link.h"

/* ---- sending.c. Each returns 0, or -1 after a message. ---- */

/* A `file` line and the bytes for each raw file, and a `module` line for each binary. */
int transfer_send_run(struct channel *channel, const struct run *run);

int transfer_send_binary(struct channel *channel, const char *path);

/* The build id of a binary in hexadecimal, to be freed, or NULL. */
char *build_id_of(const char *path);

/* ---- receiving.c. Each takes the line that the link has just received. ---- */

void transfer_receive_file(struct link *link);

struct binary {
    char *build_id, *path;
};
typedef VECTOR(struct binary) binary_list;

/* Adds the binary of a `module` line to `wanted`, unless this host has it. */
void transfer_consider_module(struct link *link, binary_list *wanted);

/* Asks for each, and frees the list. */
void transfer_receive_binaries(struct link *link, binary_list *wanted);

#endif
