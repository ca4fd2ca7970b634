#include "common/events.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/perf_event.h>

#define PMU_TYPE_SHIFT 32 /* in the config of a generic event */

#ifdef HAVE_LIBPFM
#include <perfmon/pfmlib.h>

/* As in pfmlib_perf_event.h, whose own copy of perf_event_attr clashes with the kernel's. */
struct pfm_perf_encoding {
    struct perf_event_attr *attributes;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

static struct {
    __typeof__(pfm_get_os_event_encoding) *encode;
    __typeof__(pfm_get_pmu_info) *unit_info;
    __typeof__(pfm_get_event_info) *event_info;
    __typeof__(pfm_get_event_next) *next_event;
} pfm;

/* Loaded on demand: it takes a millisecond to start, and the default names do not need it. */
static bool load_libpfm(void)
{
    if (pfm.encode)
        return true;
    void *library = dlopen("libpfm.so.4", RTLD_NOW | RTLD_LOCAL);
    __typeof__(pfm_initialize) *initialize = library ? dlsym(library, "pfm_initialize") : NULL;
    if (!initialize || initialize() != PFM_SUCCESS)
        return false;
    pfm.unit_info = dlsym(library, "pfm_get_pmu_info");
    pfm.event_info = dlsym(library, "pfm_get_event_info");
    pfm.next_event = dlsym(library, "pfm_get_event_next");
    pfm.encode = dlsym(library, "pfm_get_os_event_encoding");
    return pfm.encode != NULL;
}

static int resolve_by_libpfm(struct span name, struct event_code *code)
{
    char text[EVENT_NAME_SIZE];
    struct perf_event_attr attributes = {.size = sizeof attributes};
    struct pfm_perf_encoding encoding = {.attributes = &attributes, .size = sizeof encoding};
    if (!load_libpfm())
        return -ELIBACC;
    if ((size_t)snprintf(text, sizeof text, "%.*s", (int)name.size, name.data) >= sizeof text ||
        pfm.encode(text, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &encoding) != PFM_SUCCESS)
        return -ENOENT;
    *code = (struct event_code){attributes.type, attributes.config, attributes.config1,
                                attributes.config2,
                                (attributes.exclude_user ? EXCLUDE_USER : 0) |
                                    (attributes.exclude_kernel ? EXCLUDE_KERNEL : 0)};
    return 0;
}

bool events_list(void (*visit)(const char *, const char *, const char *, void *), void *context)
{
    if (!load_libpfm())
        return false;
    for (int unit = PFM_PMU_NONE; unit < PFM_PMU_MAX; unit++) {
        pfm_pmu_info_t info = {.size = sizeof info};
        if (pfm.unit_info((pfm_pmu_t)unit, &info) != PFM_SUCCESS || !info.is_present)
            continue;
        for (int index = info.first_event; index != -1; index = pfm.next_event(index)) {
            pfm_event_info_t event = {.size = sizeof event};
            if (pfm.event_info(index, PFM_OS_PERF_EVENT, &event) == PFM_SUCCESS)
                visit(info.name, event.name, event.desc, context);
        }
    }
    return true;
}
#else
static int resolve_by_libpfm(struct span name, struct event_code *code)
{
    (void)name, (void)code;
    return -ELIBACC;
}

bool events_list(void (*visit)(const char *, const char *, const char *, void *), void *context)
{
    (void)visit, (void)context;
    return false;
}
#endif

int event_resolve(struct span name, struct event_code *code)
{
    static const struct {
        char name[20];
        uint16_t type, config;
    } defaults[] = {
        {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
        {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
        {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
        {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
        {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
        {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
        {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
        {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    };
    for (size_t i = 0; i < sizeof defaults / sizeof *defaults; i++) {
        if (span_is_keyword(name, defaults[i].name)) {
            *code = (struct event_code){.type = defaults[i].type, .config = defaults[i].config};
            return 0;
        }
    }
    return resolve_by_libpfm(name, code);
}

enum event_source event_source(const struct event_code *code)
{
    if (code->type != PERF_TYPE_SOFTWARE || code->exclusions)
        return SOURCE_PERF;
    switch (code->config) {
    case PERF_COUNT_SW_TASK_CLOCK:
    case PERF_COUNT_SW_CPU_CLOCK:
        return SOURCE_CPU_CLOCK;
    case PERF_COUNT_SW_PAGE_FAULTS:
        return SOURCE_FAULTS;
    case PERF_COUNT_SW_PAGE_FAULTS_MIN:
        return SOURCE_MINOR_FAULTS;
    case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
        return SOURCE_MAJOR_FAULTS;
    case PERF_COUNT_SW_CONTEXT_SWITCHES:
        return SOURCE_SWITCHES;
    default:
        return SOURCE_PERF;
    }
}

bool event_is_clock(const struct event_code *code)
{
    return code->type == PERF_TYPE_SOFTWARE &&
           (code->config == PERF_COUNT_SW_CPU_CLOCK || code->config == PERF_COUNT_SW_TASK_CLOCK);
}

void event_describe(const struct event_code *code, struct perf_event_attr *attributes)
{
    *attributes = (struct perf_event_attr){
        .size = sizeof *attributes,
        .type = (uint32_t)code->type,
        .config = code->config,
        .config1 = code->config1,
        .config2 = code->config2,
        .exclude_user = (code->exclusions & EXCLUDE_USER) != 0,
        .exclude_kernel = (code->exclusions & EXCLUDE_KERNEL) != 0,
        .exclude_hv = 1,
    };
}

bool event_has_user_part(const struct perf_event_attr *attributes)
{
    struct event_code plain = {.type = attributes->type, .config = attributes->config};
    enum event_source source = event_source(&plain);
    return !attributes->exclude_user && attributes->type != PERF_TYPE_TRACEPOINT &&
           (attributes->type != PERF_TYPE_SOFTWARE ||
            (source != SOURCE_PERF && source != SOURCE_SWITCHES));
}

static void *flags_of(const struct perf_event_attr *attributes)
{
    return (void *)(&attributes->read_format + 1);
}

void event_set_flag(struct perf_event_attr *attributes, enum event_flag flag, bool on)
{
    uint64_t flags;
    memcpy(&flags, flags_of(attributes), sizeof flags);
    flags = (flags & ~(1ULL << flag)) | (uint64_t)on << flag;
    memcpy(flags_of(attributes), &flags, sizeof flags);
}

bool event_has_flag(const struct perf_event_attr *attributes, enum event_flag flag)
{
    uint64_t flags;
    memcpy(&flags, flags_of(attributes), sizeof flags);
    return flags >> flag & 1;
}

unsigned event_split(const struct event_code *code, struct event_code parts[MAX_CORE_KINDS])
{
    bool generic = code->type == PERF_TYPE_HARDWARE || code->type == PERF_TYPE_HW_CACHE;
    const struct core_kinds *kinds =
        generic && !(code->config >> PMU_TYPE_SHIFT) ? core_kinds() : &(struct core_kinds){0};
    parts[0] = *code;
    for (unsigned i = 0; i < kinds->count; i++) {
        parts[i] = *code;
        parts[i].config |= (uint64_t)kinds->pmu_types[i] << PMU_TYPE_SHIFT;
    }
    return kinds->count ? kinds->count : 1;
}

static bool is_of_one_kind(const struct event_code *code)
{
    if (code->type < PERF_TYPE_RAW)
        return code->type != PERF_TYPE_TRACEPOINT && code->config >> PMU_TYPE_SHIFT;
    const struct core_kinds *kinds = core_kinds();
    for (unsigned i = 0; i < kinds->count; i++)
        if (code->type == PERF_TYPE_RAW || code->type == kinds->pmu_types[i])
            return true;
    return false;
}

static int open_part(const struct event_code *code, pid_t tid, enum event_scope scope)
{
    struct perf_event_attr attributes;
    event_describe(code, &attributes);
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.inherit = scope != SCOPE_THREAD;
    event_set_flag(&attributes, FLAG_INHERIT_THREAD, scope == SCOPE_LATER_THREADS);
    long fd = syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 && errno == EACCES && event_has_user_part(&attributes)) {
        attributes.exclude_kernel = 1;
        fd = syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    }
    return fd < 0 ? -errno : (int)fd;
}

int event_open_all(const struct event_code *code, pid_t tid, enum event_scope scope,
                   struct opened_event *opened)
{
    struct event_code parts[MAX_CORE_KINDS];
    unsigned count = event_split(code, parts);
    int fd = 0;
    opened->count = 0;
    for (unsigned part = 0; part < count; part++)
        if ((fd = open_part(&parts[part], tid, scope)) >= 0)
            opened->fds[opened->count++] = fd;
    /* An older kernel cannot be told which kind is meant, and takes the first. */
    if (!opened->count && count > 1 && (fd = open_part(code, tid, scope)) >= 0)
        opened->fds[opened->count++] = fd;
    opened->is_partial = opened->count && (opened->count < count || is_of_one_kind(code));
    return opened->count ? 0 : fd;
}

int event_open(const struct event_code *code)
{
    return open_part(code, 0, SCOPE_THREAD);
}

const char *event_problem(int error)
{
    switch (-error) {
    case EACCES:
    case EPERM:
        return "perf events are forbidden; allow them with `sysctl kernel.perf_event_paranoid=1`, "
               "or CAP_PERFMON in a container";
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
        return "this CPU or virtual machine has no such counter";
    case ELIBACC:
        return "the name needs libpfm4; install libpfm4-dev, and build calltap again";
    case EMFILE:
    case EBADF:
        return "the program left no descriptor for it";
    case ENOSYS:
        return "this kernel has no perf events";
    default:
        return "the kernel refused it";
    }
}
