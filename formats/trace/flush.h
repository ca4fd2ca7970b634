/* Finishing the files of processes that have ended. */
#ifndef CALLTAP_TRACE_FLUSH_H
#define CALLTAP_TRACE_FLUSH_H

/* Moves each unused .live file of this host into its .trace file. One that cannot be moved stays.
 */
void run_flush(const char *directory);

#endif
