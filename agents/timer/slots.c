/* Handing samples, and the mappings that they need, to the launcher. It does the unwinding. */
#include "agents/timer/timer.h"
#include "common/files.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <asm/perf_regs.h>

/* Generated code gets new mappings unannounced, so they are sent again, ever less often. */
#define FIRST_RESEND_NS 20000000
#define LONGEST_RESEND_NS 2000000000
#define MAX_KNOWN_OBJECTS 256

struct timer_memory *timer_memory;

/* Of this program, in this process. */
static struct {
    uint32_t pid;
    uint64_t birth_ns;
    bool has_sent_maps, is_sending_maps;
    unsigned loads; /* calltap_library_loads, when they were sent */
    uint64_t resend_at_ns, resend_ns;
    size_t object_count;
    uintptr_t objects[MAX_KNOWN_OBJECTS]; /* those that have had a sample since */
} own;

/* The launcher may have ended, or be on another host, and its pid be another process's. */
static bool leads_to_memory(const char *path)
{
    static const char expected[] = "/memfd:" TIMER_MEMORY_NAME;
    char target[sizeof expected] = "";
    syscall(SYS_readlinkat, AT_FDCWD, path, target, sizeof target - 1);
    return strcmp(target, expected) == 0;
}

static struct timer_memory *map_memory(const char *path)
{
    struct timer_memory header;
    struct stat status;
    int fd = path && leads_to_memory(path) ? file_open(path, O_RDWR) : -1;
    bool is_ours = file_status(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                   file_read_at(fd, &header, sizeof header, 0) == sizeof header &&
                   header.magic == TIMER_MAGIC &&
                   (size_t)status.st_size == timer_slot_offset(header.data_size, header.slot_count);
    struct timer_memory *memory = is_ours ? calltap_map(fd, 0, (size_t)status.st_size) : NULL;
    file_close(fd);
    return memory;
}

bool slots_open(void)
{
    if (!timer_memory)
        timer_memory = map_memory(environment_get(environ, TIMER_VARIABLE));
    memset(&own, 0, sizeof own);
    own.pid = (uint32_t)getpid();
    own.birth_ns = clock_ns(CLOCK_MONOTONIC_RAW);
    if (timer_memory && timer_memory->pid_namespace == namespace_id("/proc/self/ns/pid"))
        return true;
    calltap_note("not sampled: a timer's samples reach only a launcher of the same host, user and "
                 "pid namespace");
    return false;
}

static struct timer_slot *take_slot(enum timer_kind kind, uint8_t **state)
{
    struct timer_memory *memory = timer_memory;
    for (uint32_t index = 0; index < memory->slot_count; index++) {
        *state = &memory->slot_states[index];
        if (**state != SLOT_FREE ||
            !__atomic_compare_exchange_n(*state, &(uint8_t){SLOT_FREE}, SLOT_TAKEN, false,
                                         __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            continue;
        struct timer_slot *slot =
            (struct timer_slot *)((uint8_t *)memory + timer_slot_offset(memory->data_size, index));
        slot->kind = kind;
        slot->pid = own.pid;
        slot->birth_ns = own.birth_ns;
        slot->size = 0;
        return slot;
    }
    return NULL;
}

static void hand_over(struct timer_slot *slot, uint8_t *state)
{
    slot->time_ns = clock_ns(CLOCK_MONOTONIC_RAW);
    __atomic_store_n(state, SLOT_FULL, __ATOMIC_RELEASE);
}

/* False if it could not send them all. */
static bool send_maps(void)
{
    int fd = file_open("/proc/thread-self/maps", O_RDONLY);
    /* Away from the low numbers, which another thread of the program may be about to reuse. */
    fd = fd < 0 ? fd : calltap_keep_descriptor(fd);
    long got = fd < 0 ? -1 : 1;
    uint8_t *state;
    for (struct timer_slot *slot; got > 0 && (slot = take_slot(TIMER_MAPS, &state));) {
        while (timer_memory->data_size - slot->size >= TIMER_LONGEST_READ &&
               (got = syscall(SYS_read, fd, slot->data + slot->size, TIMER_LONGEST_READ)) > 0)
            slot->size += (uint64_t)got;
        slot->kind = got > 0 ? TIMER_MAPS : TIMER_LAST_MAPS;
        hand_over(slot, state);
    }
    file_close(fd);
    return got == 0;
}

/* Whether the maps may lack this code. Nothing announces a library that has no start files. */
static bool may_be_new(uintptr_t instruction, uint64_t now_ns)
{
    struct loaded_object object;
    if (calltap_find_object(instruction, &object)) {
        uintptr_t key = object.start + 3 * object.end + (uintptr_t)object.map;
        for (size_t i = 0; i < own.object_count; i++)
            if (own.objects[i] == key)
                return false;
        if (own.object_count < MAX_KNOWN_OBJECTS) {
            own.objects[own.object_count++] = key;
            return true;
        }
    }
    if (now_ns < own.resend_at_ns)
        return false;
    if (own.resend_ns < LONGEST_RESEND_NS)
        own.resend_ns = own.resend_ns ? 2 * own.resend_ns : FIRST_RESEND_NS;
    own.resend_at_ns = now_ns + own.resend_ns;
    return true;
}

static void send_maps_if_new(uintptr_t instruction)
{
    unsigned loads = __atomic_load_n(&calltap_library_loads, __ATOMIC_RELAXED);
    if (__atomic_exchange_n(&own.is_sending_maps, true, __ATOMIC_ACQUIRE))
        return;
    bool is_new = may_be_new(instruction, clock_ns(CLOCK_MONOTONIC_RAW));
    if (is_new || !own.has_sent_maps || loads != own.loads)
        own.has_sent_maps = send_maps();
    if (loads != own.loads)
        own.object_count = own.resend_at_ns = own.resend_ns = 0;
    own.loads = loads;
    __atomic_store_n(&own.is_sending_maps, false, __ATOMIC_RELEASE);
}

#ifdef __x86_64__
enum { IP = PERF_REG_X86_IP, SP = PERF_REG_X86_SP };

static void copy_registers(uint64_t *registers, const mcontext_t *machine)
{
    /* perf's number of each, in the order of REG_R8 to REG_RIP. */
    static const uint8_t numbers[] = {
        PERF_REG_X86_R8,  PERF_REG_X86_R9,  PERF_REG_X86_R10, PERF_REG_X86_R11, PERF_REG_X86_R12,
        PERF_REG_X86_R13, PERF_REG_X86_R14, PERF_REG_X86_R15, PERF_REG_X86_DI,  PERF_REG_X86_SI,
        PERF_REG_X86_BP,  PERF_REG_X86_BX,  PERF_REG_X86_DX,  PERF_REG_X86_AX,  PERF_REG_X86_CX,
        PERF_REG_X86_SP,  PERF_REG_X86_IP};
    for (size_t i = 0; i < sizeof numbers; i++)
        registers[numbers[i]] = (uint64_t)machine->gregs[REG_R8 + i];
}

static uintptr_t instruction_of(const mcontext_t *machine)
{
    return (uintptr_t)machine->gregs[REG_RIP];
}
#else
enum { IP = PERF_REG_ARM64_PC, SP = PERF_REG_ARM64_SP };

static void copy_registers(uint64_t *registers, const mcontext_t *machine)
{
    memcpy(registers, machine->regs, sizeof machine->regs);
    registers[SP] = machine->sp;
    registers[IP] = machine->pc;
}

static uintptr_t instruction_of(const mcontext_t *machine)
{
    return machine->pc;
}
#endif

/* The kernel stops at unmapped memory. Where that call is forbidden, one page is safe to read. */
static uint64_t copy_stack(uint8_t *to, uintptr_t stack, size_t size)
{
    long copied = syscall(SYS_process_vm_readv, own_thread_id(), &(struct iovec){to, size}, 1,
                          &(struct iovec){(void *)stack, size}, 1, 0);
    if (copied >= 0 || errno == EFAULT)
        return copied > 0 ? (uint64_t)copied : 0;
    size_t rest_of_page = -stack % (size_t)getpagesize();
    size = size < rest_of_page ? size : rest_of_page;
    memcpy(to, (const void *)stack, size);
    return size;
}

void slots_add_sample(const ucontext_t *context, uint32_t periods)
{
    uint8_t *state;
    send_maps_if_new(instruction_of(&context->uc_mcontext));
    struct timer_slot *slot = take_slot(TIMER_SAMPLE, &state);
    if (!slot) {
        __atomic_fetch_add(&timer_memory->lost, periods, __ATOMIC_RELAXED);
        return;
    }
    slot->tid = (uint32_t)own_thread_id();
    slot->periods = periods;
    copy_registers(slot->registers, &context->uc_mcontext);
    slot->size = copy_stack(slot->data, slot->registers[SP], timer_memory->stack_size);
    hand_over(slot, state);
}

void slots_add_end(void)
{
    uint8_t *state;
    struct timer_slot *slot = own.has_sent_maps ? take_slot(TIMER_END, &state) : NULL;
    /* An exec may yet fail, and the program go on. */
    own.has_sent_maps = false;
    if (slot)
        hand_over(slot, state);
}
