/* The numbers and names by which CodeXL knows OpenCL's functions and commands. */
#ifndef CALLTAP_REPORT_EXPORT_ATP_NAMES_H
#define CALLTAP_REPORT_EXPORT_ATP_NAMES_H

#include <stdbool.h>

/* For a function that CodeXL lacks, it is CodeXL's number for an unknown one. */
int atp_function_number(const char *function);

struct atp_command {
    const char *function, *name; /* without clEnqueue and CL_COMMAND_ */
    int number;
    bool has_bytes;
};

/* NULL for a function that enqueues no kernel or transfer that CodeXL knows. */
const struct atp_command *atp_command_of(const char *function);

#endif
