/* What the runtime's own files share. Agents use agent.h. */
#ifndef CALLTAP_PRELOAD_RUNTIME_H
#define CALLTAP_PRELOAD_RUNTIME_H

#include "common/files.h"
#include "common/injection.h"
#include "preload/agent.h"

#include <limits.h>
#include <link.h>

#define MAX_MODULES 4096
#define MAX_SITES (SITE_TABLE_SIZE * 3 / 4)
#define MAX_STACKS 32768 /* each has a site's id, but no entry in the table of sites */
#define MAX_SETTINGS 64
#define BLOB_CACHE_SIZE 4096
#define ENCODER_POOL_SIZE 64
#define PARKED_BUCKETS 1024
#define SECTION_STACK_SIZE 65536 /* handlers of faults run on it too */

/* How long a failed attempt to get disk space or a descriptor is believed. */
#define RETRY_NS 100000000

/* What a forked child inherits. */
struct runtime {
    bool configured, uses_tsc, has_too_many_settings;
    struct settings settings;
    struct injection injection;
    const char *bad_setting;
    const char *given_output; /* as it stood in the environment, perhaps relative */
    const char *journal_path; /* NULL when the run has no usable path */
    char host[HOST_NAME_SIZE];
    struct control *control;
    struct agent *agents;
    uint32_t epochs;
};

struct module {
    uintptr_t start, end;
    const struct link_map *map; /* NULL once it is unloaded */
};

/* What a forked child starts afresh: the kernel zeroes it. */
struct process {
    /* Its top shares a page with the fields that follow, which every process touches. */
    uint8_t first_stack[SECTION_STACK_SIZE - 320];
    bool first_stack_is_taken;
    int started;
    struct journal_subject birth;
    int start_lock, attach_lock, definitions_lock, threads_lock, trace_lock, once_lock;
    int frames_lock;
    uint64_t attach_retry_ns, slot_retry_ns;
    int attach_error;
    struct unfiled_process *unfiled; /* its entry in the control file, once it needs one */
    uint64_t unwritten_calls;        /* when there was no such entry */
    uint64_t waited_ns;              /* before it had its files */
    struct live_header *live;
    uint64_t threshold; /* in the clock's unit */
    bool at_max_size, threaded, under_valgrind;
    bool copies_stacks;            /* a call that seemed unwound has returned */
    bool records_need_definitions; /* some that have not been flushed are not of threads */
    uint32_t module_count, site_count, blob_count, thread_count;
    uint32_t stack_count, managed_stack_count;
    uint64_t *managed_stacks;
    uint64_t stacks_paid_until; /* see paid_stack_site */
    struct code_table *codes;
    struct stack_table *stacks;
    bool codes_are_full, stacks_are_full;
    struct slot *slots, *next_probe; /* the newest of the threads' slots, and one of them */
    uint32_t parked_slots;
    uint64_t parked_free;
    struct module program;
    void *encoders[ENCODER_POOL_SIZE];
    struct module modules[MAX_MODULES]; /* by id; 0 is none */
    const struct function *functions[LIVE_MAX_FUNCTIONS + 1];
    uint16_t site_functions[MAX_SITES + MAX_STACKS];
    bool errno_is_named[256];
    uint64_t blobs[BLOB_CACHE_SIZE];
    uint64_t parked[PARKED_BUCKETS];
} __attribute__((aligned(4096)));

extern struct runtime runtime;
extern struct process process;

/* ---- section.c ---- */

/*
 * A section that stays on the caller's stack: for constructors, and for work with small frames. All
 * else uses calltap_section. The runtime takes its locks only in sections.
 */
struct section {
    uint64_t signals, began;
    uintptr_t guard;
    struct cancellation cancellation;
    int saved_errno;
    bool holds_cancellation;
};

void section_begin(struct section *section);
void section_end(const struct section *section);

/* ---- lock.c ---- */

/* Whether the process has no thread of that id. It costs a system call, and changes errno. */
bool thread_is_gone(int tid);

/* ---- Pools of memory that is not in use: arrays that threads share with no lock ---- */

static inline void *pool_take(void **pool, int size)
{
    void *item = NULL;
    for (int i = 0; i < size && !item; i++)
        item = pool[i] ? __atomic_exchange_n(&pool[i], NULL, __ATOMIC_ACQUIRE) : NULL;
    return item;
}

/* False when the pool is full. */
static inline bool pool_put(void **pool, int size, void *item)
{
    for (int i = 0; i < size; i++)
        if (__atomic_compare_exchange_n(&pool[i], &(void *){NULL}, item, false, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
            return true;
    return false;
}

/* ---- memory.c ---- */

/* Counts memory that calltap_map did not give as the recorder's own. */
void memory_adopt(uintptr_t start, uintptr_t end);
void memory_adopt_libraries(void);

/* ---- configure.c ---- */

/* Reads the environment, once for each program. */
void runtime_configure(void);

/* Room for the process's first journal entry, on a page that the settings have touched already. */
#define START_ENTRY_SIZE (16384 + PATH_MAX)
uint8_t *start_entry_memory(void);

/* ---- process.c ---- */

/* Starts the runtime on first use, and after a fork. False where it is not to run, or not yet. */
bool process_start(void);

/* Whether this is the process whose memory it is, and not a child of vfork. */
bool process_is_own(void);

/* Writes JOURNAL_EXIT or JOURNAL_EXEC. */
void process_end(enum entry_kind kind, int status);

/* ---- pausing.c ---- */

/* The control that the ordinary path looks at. */
const struct control *process_control(void);

/* ---- journal.c ---- */

#define JOURNAL_ENTRY_SIZE 1536

/* The calling process, now. */
struct journal_subject journal_self(void);

/* Ends an entry that journal_begin started, and appends it. Inside a section. */
bool journal_write(struct entry *entry);

/* ---- descriptors.c ---- */

enum run_file { FILE_JOURNAL, FILE_TRACE, FILE_LIVE, FILE_COUNT };

struct open_file {
    int fd; /* or a negative errno */
    bool kept;
    uint64_t size;
};

/* All inside a section. */
struct open_file descriptor_open(enum run_file file);
void descriptor_close(struct open_file file);
int descriptors_create(void); /* the .trace and .live files */
const char *descriptor_path(enum run_file file);
void descriptors_keep(void); /* from now on, rather than open them for each use */
void descriptors_after_fork(void);

/* ---- attach.c ---- */

/* Gives the process its files, at its first traced call. False when it cannot have them. */
bool process_attach(void);

/* ---- buffers.c ---- */

/* Appends the buffer to the trace as a chunk, and empties it. Inside a section. */
int buffer_flush(struct live_buffer *buffer, const uint8_t *data, uint32_t stream);

/* The same for a thread's buffer, after definitions_flush. */
int slot_flush(struct slot *slot, bool with_threads);

/* Prepares the slot's empty buffer for its thread's records. */
void slot_open_buffer(struct slot *slot);

/* For a buffer that must not be added to, such as one that still holds another thread's records. */
void slot_seal(struct slot *slot);

/* Makes room for a record. Returns OMISSION_COUNT, or why there is none. */
enum omission slot_make_room(struct slot *slot);

/* ---- definitions.c ---- */

/* Inside a section, with definitions_lock held. False when the definition cannot be stored. */
bool definition_begin(struct entry *entry, enum entry_kind kind, size_t size);
void definition_end(struct entry *entry);

/*
 * Puts the definitions so far in the trace, so that any prefix of that file can be read. Those of
 * threads alone are worth a chunk only `with_threads`. Inside a section.
 */
void definitions_flush(bool with_threads);

/* As definition_begin, with the section and the lock, for a definition that stands alone. */
struct definition {
    struct section section;
    struct entry entry;
};
bool definition_open(struct definition *definition, enum entry_kind kind, size_t size);
void definition_close(struct definition *definition);

/* ---- sites.c ---- */

/* The site of a call, defined on first use. NULL when the trace cannot take it. */
const struct site *site_find(struct function *function, uintptr_t address);

/* In a site's `function`. It keeps calls off the ordinary path, so that each gets its callers. */
#define IN_WRAPPER 2U

/* Defines it on first use, with definitions_lock held. 0 for code in no module, such as a JIT's. */
uint16_t module_id(uintptr_t address);

/* ---- stacks.c ---- */

/* The id of the site that also has the call's stack. Failing that, the site's own. */
uint32_t stack_site(const struct site *site, struct origin origin);

/* Whether a call from there tells nothing without its callers. In a section. */
bool is_in_wrapper(const struct function *function, uintptr_t address);

/* As stack_site, for such a call without -g: with only the nearest of them. */
uint32_t near_stack_site(const struct site *site, struct origin origin);

/*
 * A twin of the site `plain` that has the whole stack, if time can be spared; else 0. `now` is just
 * before.
 */
uint32_t spare_stack_site(struct function *function, struct origin origin, uint32_t plain,
                          uint64_t now);

/* For a call that has just returned: 0 unless it was slow. `taken` is from before it, or 0. */
uint32_t slow_stack_site(struct function *function, struct origin origin,
                         const struct record *record, uint32_t taken);

/* With definitions_lock held. */
void stacks_after_unload(uint16_t module);

/* ---- threads.c ---- */

void threads_start(void);

/* Adds the calling thread's voluntary and involuntary switches, each plus 1; or else two zeros. */
void write_switches(struct entry *entry, bool known);

/* The calling thread's slot, taken on first use. NULL when there is no room for one. */
struct slot *thread_slot(void);

static inline struct slot *slots_first(void)
{
    return __atomic_load_n(&process.slots, __ATOMIC_ACQUIRE);
}

static inline bool is_on_own_stack(const struct slot *slot, uintptr_t address)
{
    return address > slot->stack_low && address <= slot->stack_high;
}

/* A whole slot of the .live file that is no thread's, and has no buffer; or NULL. In a section. */
struct slot *slot_add_bare(void);

/*
 * Records the names and CPU times of the threads that are still running. `interrupted` is for an
 * exit from a signal handler that has cut into a record, or an exec that may yet fail.
 */
void threads_at_exit(bool interrupted);

/* ---- frames.c. Both inside a section. ---- */

/* The calls on the thread's own stack are recorded as unwound. Those on fibers may yet return. */
void frames_end_thread(struct slot *slot);

/* No open call of this thread, or parked one, will return. `slot` is the thread's own, or NULL. */
void frames_end_process(struct slot *slot);

/* ---- callbacks.c ---- */

/* Where a function returns to that a callback has jumped to as its last act. 0 before the first. */
extern uintptr_t callback_return_address;

/* The callback's address, from the `stack` of such a function's origin. */
uintptr_t callback_that_jumped(uintptr_t stack);

/* ---- lookup.c ---- */

/* The loaded object that holds `address`. False when none does. */
bool module_find(uintptr_t address, struct module *module);
void *module_symbol(const struct link_map *map, const char *name, bool previous_version);

/* libc's function of that name, found once. */
#define NEXT(name) \
    __extension__({ \
        static void *next_ AT_START; \
        if (!next_) \
            next_ = calltap_find_next(&runtime, #name, false); \
        (__typeof__(name) *)next_; \
    })

/* ---- functions.c ---- */

/* Forgets the real functions of libraries that are gone. */
void functions_after_unload(void);

/* Turn a call's arguments into the values that are recorded. */
void values_before_call(const struct function *function, const word *arguments, uint64_t *values);
void values_after_call(const struct function *function, const word *arguments, uint64_t *values,
                       bool failed);

/* ---- remote.c ---- */

/* The bytes that remote_arguments needs, or 0 unless this is an ssh that may have to be followed.
 */
size_t remote_size(const char *path, char *const *arguments);

/* The command of calltap's that stands in for that ssh, built in `memory`, or NULL. */
char **remote_arguments(const char *path, char *const *arguments, void *memory, size_t size);

#endif
