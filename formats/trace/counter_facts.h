/*
 * What writer and reader share about the default counters, which are read for only a sample of the
 * short kernels and regions. The fact `sampled` comes before the counters of one that was drawn,
 * and of one that was passed over and then ran long.
 */
#ifndef CALLTAP_FORMATS_TRACE_COUNTER_FACTS_H
#define CALLTAP_FORMATS_TRACE_COUNTER_FACTS_H

#define LONG_WORK_NS 200000

/*
 * The fact's last fields. `weight` says among how many it was drawn, and is 0 if it was not.
 * `window_ns` is the time between the two readings.
 */
#define SAMPLED_PARAMETERS "uint weight, size window_ns"

#endif
