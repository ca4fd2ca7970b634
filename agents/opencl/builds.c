/* Builds: what was built, for which devices, and the compiler's log. */
#include "agents/opencl/opencl.h"
#include "common/hash.h"

#include <stdlib.h>

#define LOG_PART 1024 /* the most that a blob holds */
#define MAX_LOG ((size_t)64 * LOG_PART)

static cl_int ask(cl_program program, cl_device_id device, cl_uint name, size_t size, void *value,
                  size_t *size_ret)
{
    return device ? OWN(clGetProgramBuildInfo)(program, device, name, size, value, size_ret)
                  : OWN(clGetProgramInfo)(program, name, size, value, size_ret);
}

char *program_text(cl_program program, cl_device_id device, cl_uint name)
{
    size_t size = 0;
    char *text = ask(program, device, name, 0, NULL, &size) ? NULL : calloc(1, size + 1);
    if (text && size && !ask(program, device, name, size, text, NULL) && *text)
        return text;
    free(text);
    return NULL;
}

static void record_log(const struct opencl_call *call, const char *log)
{
    static struct function fact;
    size_t size = span_of(log).size;
    if (size > MAX_LOG)
        NOTE_ONCE("the log of a build was over 64 KiB; the rest is left out");
    for (size_t at = 0; at < size && at < MAX_LOG; at += LOG_PART)
        opencl_fact(
            &fact, OPENCL_PROTOTYPE(LOGGED, logged), &call->call,
            (uint64_t[]){calltap_blob(log + at, size - at < LOG_PART ? size - at : LOG_PART)});
}

/* A link that fails may give no program, and then has no log. */
static void record_device(const struct opencl_call *call, cl_program program, cl_device_id device,
                          uint64_t source_hash, cl_uint index)
{
    static struct function fact;
    char *log = program ? program_text(program, device, CL_PROGRAM_BUILD_LOG) : NULL;
    cl_build_status status = CL_BUILD_ERROR;
    if (program && ask(program, device, CL_PROGRAM_BUILD_STATUS, sizeof status, &status, NULL))
        status = CL_BUILD_NONE;
    uint32_t name = device_describe(device).name;
    record_log(call, log);
    opencl_fact(&fact, OPENCL_PROTOTYPE(BUILT, built), &call->call,
                (uint64_t[BUILT_FIELD_COUNT]){
                    [BUILT_FUNCTION] = calltap_text(opencl_name(call->index)),
                    [BUILT_DEVICE] = name,
                    [BUILT_INDEX] = index,
                    [BUILT_OPTIONS] = call->values[3],
                    [BUILT_SOURCE] = source_hash,
                    [BUILT_STATUS] = (uint64_t)(int64_t)status,
                    [BUILT_LOG_SIZE] = span_of(log).size,
                });
    free(log);
}

/* Of the source and the options, which may be longer than the trace keeps. 0 with no source. */
static uint64_t hash_source(const struct opencl_call *call, cl_program program)
{
    char *source =
        call->index == INDEX_clLinkProgram ? NULL : program_text(program, NULL, CL_PROGRAM_SOURCE);
    const char *options = call->given[3] ? (const char *)call->given[3] : "";
    uint64_t hash = source ? (hash_text(source) * 31 + hash_text(options)) | 1 : 0;
    free(source);
    return hash;
}

static void record_devices(const struct opencl_call *call, cl_program program)
{
    cl_uint count = (cl_uint)call->given[1];
    const cl_device_id *devices = (const cl_device_id *)call->given[2];
    cl_device_id *all = NULL;
    if (!count && program &&
        !ask(program, NULL, CL_PROGRAM_NUM_DEVICES, sizeof count, &count, NULL)) {
        devices = all = calloc(count + 1, sizeof(cl_device_id));
        if (!all || ask(program, NULL, CL_PROGRAM_DEVICES, count * sizeof(cl_device_id), all, NULL))
            count = 0;
    }
    uint64_t hash = hash_source(call, program);
    for (cl_uint i = 0; i < count; i++)
        record_device(call, program, devices[i], hash, i);
    free(all);
}

void build_record(const struct opencl_call *call)
{
    bool links = call->index == INDEX_clLinkProgram;
    cl_program program = (cl_program)(links ? call->result : call->given[0]);
    cl_int error = links ? *(cl_int *)call->passed[call->function->error_at] : (cl_int)call->result;
    /* After any other error, the arguments are not to be trusted. */
    if (error && error != CL_BUILD_PROGRAM_FAILURE && error != CL_COMPILE_PROGRAM_FAILURE &&
        error != CL_LINK_PROGRAM_FAILURE)
        return;
    struct own_work work = own_work_begin(true);
    registers_forget(program);
    if (call_is_counted(&call->call))
        record_devices(call, program);
    own_work_end(work);
}
