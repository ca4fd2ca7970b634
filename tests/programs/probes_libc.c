/* Asks, as portable libraries do, which functions its C library has. It links to libc alone. */
#include <stdio.h>
#include <unistd.h>

#define WEAK __attribute__((weak))

WEAK int pthread_cancel(unsigned long thread);
WEAK int pthread_mutexattr_init(void *attributes);
WEAK int pthread_mutex_clocklock(void *mutex, int clock, const void *deadline);
WEAK int epoll_pwait2(int fd, void *events, int count, const void *timeout, const void *mask);
WEAK void *dlsym(void *handle, const char *name);

/* gnulib's way: one function stands for the whole of libpthread. */
__attribute__((constructor)) static void prepare_lock(void)
{
    long attributes[2];
    if (pthread_cancel)
        pthread_mutexattr_init(attributes);
}

int main(int count, char **names)
{
    printf("%d %d %d %d\n", !!pthread_cancel, !!pthread_mutex_clocklock, !!epoll_pwait2, !!dlsym);
    for (int i = 1; i < count && dlsym; i++)
        printf("%s %d\n", names[i], !!dlsym(NULL, names[i]));
    return getppid() <= 0;
}
