/* What a sampler may take from the machine and from the program. */
#ifndef CALLTAP_SAMPLER_ALLOWANCE_H
#define CALLTAP_SAMPLER_ALLOWANCE_H

#include <stdbool.h>
#include <stdint.h>

/* The locked memory for all its buffers, which leaves other launchers on the host their share. */
uint64_t buffer_allowance(void);

/*
 * How many more switches of one CPU may be recorded. Each costs the program about 2 us, and the
 * balance grows at a rate that keeps that under 1%. Zeroed, it is full.
 */
struct switch_allowance {
    uint64_t paid_until_ns;
};

void allowance_spend(struct switch_allowance *allowance, uint64_t switches, uint64_t now_ns);

/* Once recording has stopped, it takes a balance to start again. */
bool allowance_permits(const struct switch_allowance *allowance, bool is_recording,
                       uint64_t now_ns);

#endif
