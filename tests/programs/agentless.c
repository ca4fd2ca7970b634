/* Linked with no libc, and named as another program's interpreter, it is a loader that preloads
 * nothing. */
#include <sys/syscall.h>

void leave(void) __asm__("_start");
void leave(void)
{
#ifdef __x86_64__
    __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(6));
#else
    __asm__ volatile("mov x0, 6\nmov x8, %0\nsvc 0" : : "i"(SYS_exit_group));
#endif
}
