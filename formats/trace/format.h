/* The on-disk format, as writer and reader share it. docs/format.md is its description. */
#ifndef CALLTAP_TRACE_FORMAT_H
#define CALLTAP_TRACE_FORMAT_H

#include <stdint.h>

#define TRACE_VERSION 1

#define CONTROL_FILE "calltap.control"
#define JOURNAL_SUFFIX ".journal"
#define TRACE_SUFFIX ".trace"
#define LIVE_SUFFIX ".live"

/* Copies of binaries that may be gone when the run is read, each named by its build id. */
#define BINARIES_DIRECTORY "binaries"

/* One instant on three clocks. */
struct anchor {
    uint64_t ticks; /* the TSC, in units of 1 << TSC_SHIFT; 0 where there is none */
    uint64_t monotonic_ns;
    uint64_t realtime_ns;
};

#define TSC_SHIFT 3

/* The unit of every raw time of a process. */
enum trace_clock { TRACE_CLOCK_MONOTONIC, TRACE_CLOCK_TSC };

enum category {
    CATEGORY_THREADS = 1 << 0,
    CATEGORY_MPI = 1 << 1,
    CATEGORY_GPU_TRACE = 1 << 2,
    CATEGORY_GPU_PROFILE = 1 << 3,
    CATEGORY_USER = 1 << 4,
    CATEGORY_OS = 1 << 5,
    CATEGORY_CPU = 1 << 6,
    CATEGORY_ASKED = 1 << 15, /* beside another, for agents that are loaded on request */
    CATEGORY_ALL = INT32_MAX, /* with those that a later version may add */
};

/* ---- Chunks: a header in a skippable LZ4 frame, then a standard LZ4 frame ---- */

#define CHUNK_FRAME_MAGIC 0x184D2A5CU
#define CHUNK_MAGIC 0x50415443U /* "CTAP" */
#define CHUNK_BLOCK_MAX 65536

enum chunk_kind { CHUNK_EVENTS = 1, CHUNK_DEFINITIONS, CHUNK_STATE };

/* Event streams are numbered from 0, one for each buffer of the process. */
#define STREAM_DEFINITIONS 0xFFFFFFFFU
#define STREAM_STATE 0xFFFFFFFEU

/* The fields up to `kind` keep their offsets in every version. */
struct chunk_header {
    uint32_t frame_magic;
    uint32_t frame_size; /* of all that follows this field */
    uint32_t checksum;   /* XXH32 of all that follows this field */
    uint32_t magic;
    uint16_t version;
    uint16_t kind;
    uint32_t stream;
    uint32_t sequence;
    uint32_t thread;
    uint32_t categories;
    uint32_t payload_size; /* of the LZ4 frame that follows */
    uint32_t times_size;
    uint32_t body_size;
    uint64_t base;     /* the first record's gap counts from here */
    uint64_t earliest; /* no record starts before */
    uint64_t latest;   /* no record ends after */
    struct anchor anchor;
};

/* ---- Records: the contents of an event chunk ---- */

#define RECORD_MAX_VALUES 16
#define TIME_FOLLOWS 15              /* in either half of a record's first byte of times */
#define UNKNOWN_BLOB 0xFFFFFF        /* the id of text that could not be stored */
#define UNREADABLE_TEXT (1ULL << 62) /* flips a bit of a bad pointer, which stands for no id */
#define REGION_DEPTH 1024 /* of a thread's open regions, only so many innermost can end */

/* Each flag from RECORD_RESULT up is followed by one varint, so unknown ones can be skipped. */
enum record_flag {
    RECORD_FAILED = 1 << 0,
    RECORD_BACKWARD = 1 << 1,  /* the gap is negative */
    RECORD_SAME_TIME = 1 << 2, /* start and duration are the previous record's */
    RECORD_UNWOUND = 1 << 3,   /* left by cancellation, an exception or longjmp: no result or end */
    RECORD_POLLS = 1 << 4,     /* a struct poll_run ends the record */
    RECORD_INNER = 1 << 5,     /* made by a library, inside another traced call */
    RECORD_RESULT = 1 << 6,
    RECORD_DEPTH = 1 << 7,
    RECORD_STACK = 1 << 8, /* of a slow call: the id of a site that is the same but has its stack */
};

/* Fruitless polls in a row. Not varints, because the writer updates it in place. */
struct __attribute__((packed)) poll_run {
    uint32_t count;
    uint32_t span; /* from the first one's start to the last one's end */
    uint32_t total;
    uint32_t shortest;
    uint32_t longest;
};

/* ---- Entries: definitions, final state and the journal ---- */

struct entry_header {
    uint16_t kind;
    uint16_t size;
};

enum entry_kind {
    DEFINE_PROCESS = 1,
    DEFINE_FUNCTION,
    DEFINE_MODULE,
    DEFINE_SITE,
    DEFINE_BLOB,
    DEFINE_CONSTANT,
    DEFINE_THREAD,
    DEFINE_THREAD_NAME,
    DEFINE_THREAD_END,
    DEFINE_RANK,
    DEFINE_COMMUNICATOR,
    DEFINE_MODULE_CHANGE,
    DEFINE_MODULE_COPY,
    DEFINE_MANAGED_STACK,

    STATE_TALLY = 32,
    STATE_PENDING,
    STATE_HELD,
    STATE_END,

    JOURNAL_LAUNCH = 64,
    JOURNAL_FINISH,
    JOURNAL_START,
    JOURNAL_FORK,
    JOURNAL_START_UNTRACED,
    JOURNAL_EXIT,
    JOURNAL_EXEC,
    JOURNAL_EXEC_FAILED,
    JOURNAL_REAPED,
    JOURNAL_NOTE,
    JOURNAL_LOSS,
    JOURNAL_UNMEASURED,
    JOURNAL_FILES,
    JOURNAL_UNSEEN,
    JOURNAL_SPAWNED,
    JOURNAL_CLOCK = 96,
    JOURNAL_HOST,
    JOURNAL_FIRST_RANK,
};

/* Whether a site has a stack, and whether that goes all the way to its thread's start. */
enum stack_kind {
    STACK_NONE,
    STACK_WHOLE,
    STACK_CUT,
    STACK_NEAR, /* without -g: just enough callers to get out of a wrapper */
};

/* Those whose frames are not the machine's. */
enum language { LANGUAGE_PYTHON, LANGUAGE_JAVA, LANGUAGE_COUNT };

#define JOURNAL_MAGIC 0x004A5443U /* "CTJ", then the version in the top byte */

struct journal_header {
    uint32_t magic;
    uint32_t checksum; /* XXH32 of the entry, its header included */
};

/* Why a record is not among the events. */
enum omission {
    OMITTED_THRESHOLD, /* shorter than --threshold: tallied, and not a loss */
    OMITTED_MAX_SIZE,  /* tallied */
    OMITTED_WRITE,     /* tallied */
    OMITTED_SIGNAL,    /* a handler interrupted the recorder: tallied */
    OMITTED_UNCOUNTED, /* not even tallied */
    OMITTED_FACT,      /* a message or a device command */
    OMISSION_COUNT,
};

/* What a blocked call waits for: a kind in the top byte, and an object in the rest. */
enum wait_kind { WAIT_UNKNOWN, WAIT_RECEIVE_FROM, WAIT_SEND_TO, WAIT_ALL_RANKS, WAIT_LOCK };
#define WAIT_KIND_SHIFT 56

/* The address of the lock that GOMP_critical_start takes, which is no argument of it. */
#define UNNAMED_CRITICAL_SECTION 1

/* ---- The .live file: the memory that a process records into ---- */

#define LIVE_MAGIC 0x4556494CU /* "LIVE" */
#define LIVE_SLOT_SIZE 65536   /* the header fills the first slot, and each thread one more */
#define LIVE_MAX_THREADS 65535
#define LIVE_DEFINITIONS_OFFSET 512
#define LIVE_TALLIES_OFFSET 12288
#define LIVE_DEFINITIONS_SIZE (LIVE_TALLIES_OFFSET - LIVE_DEFINITIONS_OFFSET)
#define LIVE_MAX_FUNCTIONS 1280
#define LIVE_DATA_OFFSET 4096
#define LIVE_FRAMES 8
#define LIVE_HELD 32
#define LIVE_THREAD_TALLIES 40

/* Calls of one function that were counted but not stored. `count` is written last. */
struct tally {
    uint64_t count, errors, total, shortest_inverted, longest;
};

struct live_buffer {
    uint64_t published; /* sequence << 32 | bytes of times << 16 | bytes of body */
    uint32_t times_capacity;
    uint32_t body_capacity; /* the body follows the times' whole capacity */
    uint32_t thread;
    uint32_t categories;
    uint64_t base, earliest;
    uint64_t latest;   /* the last record's end */
    uint64_t furthest; /* an end after that one, if there was any */
    struct anchor anchor;
};

/* A call that has not returned. */
struct live_frame {
    uint32_t site;  /* 0 for a call that is not recorded */
    uint32_t hides; /* the writer's own */
    uint64_t start;
    uint64_t stack; /* the writer's own */
    uint64_t waits_for;
    uint64_t values[RECORD_MAX_VALUES];
};

struct live_thread {
    struct live_buffer buffer;
    uint32_t thread; /* not the buffer's, while that holds an ended thread's records */
    uint32_t depth;
    uint32_t held_count;
    uint32_t unused;
    uint64_t omitted[OMISSION_COUNT];
    uint64_t held[LIVE_HELD];
    struct live_frame frames[LIVE_FRAMES];
    struct tally tallies[LIVE_THREAD_TALLIES]; /* by function; they outlast the thread */
};

struct live_header {
    uint32_t magic; /* written last */
    uint32_t version;
    uint32_t threads;
    uint32_t functions; /* the highest id */
    uint32_t write_error;
    uint32_t unused;
    uint64_t birth_ns; /* tells this process from another that had the same file name */
    uint64_t overhead; /* time spent in the runtime's slow paths */
    uint64_t omitted[OMISSION_COUNT];
    struct live_buffer definitions;
};

static inline uint64_t published_pack(uint32_t sequence, uint32_t times_size, uint32_t body_size)
{
    return (uint64_t)sequence << 32 | times_size << 16 | body_size;
}

static inline uint32_t published_sequence(uint64_t published)
{
    return (uint32_t)(published >> 32);
}

static inline uint32_t published_times(uint64_t published)
{
    return (uint32_t)published >> 16;
}

static inline uint32_t published_body(uint64_t published)
{
    return published & 0xFFFF;
}

/* ---- The control file: one page that all processes of a run map ---- */

#define CONTROL_MAGIC 0x4C525443U /* "CTRL" */
#define CONTROL_NEVER UINT64_MAX
/* As `until_ns`, it stands for --start-paused, which calltap_resume() overrides. */
#define CONTROL_NOT_STARTED 0

#define CONTROL_UNFILED 160

/* A process that could create no files counts its calls here. */
struct unfiled_process {
    uint64_t birth_ns; /* 0 while the entry is free */
    uint64_t calls;
    uint64_t error;
};

struct control {
    uint32_t magic;
    uint32_t version;
    uint32_t restricted;        /* whether the window below applies */
    uint32_t was_restricted;    /* whether recording was off at some time before `until_ns` */
    uint64_t from_ns, until_ns; /* when to record, in CLOCK_REALTIME */
    uint64_t created_ns;
    uint64_t job;               /* a hash of the MPI job whose launchers share the run, or 0 */
    uint64_t unmeasured;        /* a bit for each counter that has been reported missing */
    uint64_t unwritten_calls;   /* of such processes that found `unfiled` full */
    uint64_t unwritten_entries; /* that did not reach a journal */
    struct unfiled_process unfiled[CONTROL_UNFILED];
    uint64_t watched_ns;   /* when a launcher last saw the program running, in CLOCK_REALTIME */
    uint8_t sought[2][32]; /* a bit for each function of --call that was said missing, and found */
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");
_Static_assert(sizeof(struct chunk_header) == 96, "chunk_header is part of the format");
_Static_assert(sizeof(struct live_header) <= LIVE_DEFINITIONS_OFFSET, "live_header fits");
_Static_assert(LIVE_TALLIES_OFFSET + (LIVE_MAX_FUNCTIONS + 1) * sizeof(struct tally) <=
                   LIVE_SLOT_SIZE,
               "the tallies fit");

#endif
