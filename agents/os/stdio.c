/*
 * stdio calls read and write inside libc, where no wrapper sees them. But it reaches them through
 * the tables of its streams, so our functions replace them there. What is recorded is then
 * what reaches the kernel, whichever function or macro filled the buffer.
 */
#include "agents/os/os.h"
#include "common/pages.h"

#include <stdio.h>
#include <sys/mman.h>

enum { READ, WRITE, CLOSE, ALLOCATE, HOOKS };

static void *originals[HOOKS];

#define HOOK(kind, result, name, ...) \
    static word name(FILE *stream, word buffer, word count) \
    { \
        static struct function function; \
        return io_trace(IO_ROW(&function, kind, result, name, __VA_ARGS__), ORIGIN, \
                        (word[]){(word)stream->_fileno, buffer, count}, originals[kind], stream); \
    }

HOOK(READ, long, stdio_read, int fd, ptr buf, size count)
HOOK(WRITE, long, stdio_write, int fd, ptr buf, size count)
HOOK(CLOSE, int, stdio_close, int fd)

/* libc never frees the buffers of the standard streams, which would pass for the program's leaks.
 */
static int allocate_buffer(FILE *stream)
{
    struct own_work work = own_work_begin(false);
    int result = ((int (*)(FILE *))originals[ALLOCATE])(stream);
    work.saved_errno = errno;
    own_work_end(work);
    return result;
}

/* Most of the tables have no symbol, so libc's data is searched for the functions' addresses. */
static int replace_in_libc(struct dl_phdr_info *module, size_t size, void *replaced)
{
    (void)size;
    const uintptr_t hooks[HOOKS] = {(uintptr_t)stdio_read, (uintptr_t)stdio_write,
                                    (uintptr_t)stdio_close, (uintptr_t)allocate_buffer};
    if (module_protection(module, (uintptr_t)originals[READ]) == PROT_NONE)
        return 0;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t *words = (uintptr_t *)((module->dlpi_addr + segment->p_vaddr) & -sizeof *words);
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        for (uintptr_t *at = words; at < words + segment->p_filesz / sizeof *words; at++)
            for (int hook = 0; hook < HOOKS; hook++)
                if (*at && *at == (uintptr_t)originals[hook])
                    *(bool *)replaced |= module_store(module, at, hooks[hook]);
    }
    return 1;
}

void stdio_start(void)
{
    static const char names[HOOKS][20] = {"_IO_file_read", "_IO_file_write", "_IO_file_close",
                                          "_IO_file_doallocate"};
    bool replaced = false;
    for (int hook = 0; hook < HOOKS; hook++)
        originals[hook] = calltap_find_next(&io_agent, names[hook], false);
    dl_iterate_phdr(replace_in_libc, &replaced);
    if (!replaced)
        calltap_unmeasured("stdio", true, "this libc's tables of streams cannot be changed");
}
