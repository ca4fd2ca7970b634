/* The names of OpenCL's constants. The build takes the list from the headers. */
#include "agents/opencl/opencl.h"

void opencl_define_constants(void)
{
    static const struct {
        char set[20], name[68];
        int64_t value;
    } constants[] = {
#define CONSTANT(set, name) {set, #name, name},
#include "opencl_constants.def"
        {"cl_error", "CL_PLATFORM_NOT_FOUND_KHR", -1001},
    };
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        calltap_define_constant(constants[i].set, (uint64_t)constants[i].value, constants[i].name);
}
