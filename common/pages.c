#include "common/pages.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel reads the mask before it finds the request wrong, and so never changes it. */
bool page_is_readable(uintptr_t address)
{
    int saved_errno = errno;
    bool readable =
        address >= SMALLEST_PAGE &&
        syscall(SYS_rt_sigprocmask, -1, address & -SMALLEST_PAGE, NULL, sizeof(uint64_t)) != 0 &&
        errno == EINVAL;
    errno = saved_errno;
    return readable;
}

static bool segment_holds(const struct dl_phdr_info *module, const ElfW(Phdr) * segment,
                          uintptr_t address)
{
    return address - (module->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
}

int module_protection(const struct dl_phdr_info *module, uintptr_t address)
{
    int protection = PROT_NONE;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        /* The loader leaves the last, partial page of RELRO writable. */
        if (segment->p_type == PT_GNU_RELRO &&
            segment_holds(module, segment, address | ((uintptr_t)getpagesize() - 1)))
            return PROT_READ;
        if (segment->p_type == PT_LOAD && segment_holds(module, segment, address))
            protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

bool module_store(const struct dl_phdr_info *module, uintptr_t *word, uintptr_t value)
{
    int protection = module_protection(module, (uintptr_t)word);
    uintptr_t size = (uintptr_t)getpagesize(), page = (uintptr_t)word & -size;
    bool guarded = !(protection & PROT_WRITE);
    if (guarded && syscall(SYS_mprotect, page, size, protection | PROT_WRITE) != 0)
        return false;
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    if (guarded)
        syscall(SYS_mprotect, page, size, protection);
    return true;
}
