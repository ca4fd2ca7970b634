/* Finishing the files of processes that have ended. */
#ifndef CALLTAP_TRACE_FLUSH_H
#define CALLTAP_TRACE_FLUSH_H

#include <stdint.h>

/* Moves each unused .live file of this host into its .trace file. One that cannot be moved stays.
 */
void run_flush(const char *directory);

/* The same for one program of this host, and what it has started. */
void run_flush_program(const char *directory, uint64_t pid);

#endif
