/* What the test programs use and an older glibc lacks. It is given with -include. */
#include <sys/syscall.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 30)
#define gettid() ((pid_t)syscall(SYS_gettid))
#define sem_clockwait(semaphore, clock, ...) sem_timedwait(semaphore, __VA_ARGS__)
#endif

#if !__GLIBC_PREREQ(2, 34)
static inline void closefrom(int first)
{
    for (int fd = first; fd < 1024; fd++)
        syscall(SYS_close, fd);
}
#endif
