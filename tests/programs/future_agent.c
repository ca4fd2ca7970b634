/* An agent as a later version might have it, with an API and a category that readers do not know.
 */
#include "preload/agent.h"

static struct agent agent = {.name = "future", .category = 1 << 9};

WRAPPER(wrap_usleep, "usleep", 1)
{
    static struct function function;
    struct call call;
    uint64_t values[1];
    ARGUMENTS(1);
    void *real = calltap_resolve(&function, &agent, "int usleep(uint microseconds)", "", false);
    calltap_enter(&call, &function, ORIGIN, arguments, values);
    word result = (uint32_t)invoke(real, arguments, 1);
    calltap_leave(&call, arguments, values, result, 0);
    return result;
}
