/*
 * glibc 2.34 moved these functions into libc from libpthread and libdl, and gave them a version
 * that older loaders refuse. Each of calltap's libraries has this hidden copy, which finds the real
 * one where the program's C library keeps it. Linking to those two would load them into every
 * process.
 */
#include "preload/agent.h"

/* `absent` is the result in a program that has not loaded the function's library. */
#define MOVED(name, absent) \
    word moved_##name(WORDS(4, word)) __asm__(#name); \
    word moved_##name(WORDS(4, word)) \
    { \
        static void *real AT_START; \
        if (!real && !(real = calltap_libc_symbol(#name))) \
            return absent; \
        return ((__typeof__(&moved_##name))real)(WORDS(4, )); \
    }

MOVED(pthread_attr_getstack, ENOSYS)
MOVED(pthread_attr_getstacksize, ENOSYS)
MOVED(pthread_getattr_np, ENOSYS)
MOVED(pthread_getcpuclockid, ENOSYS)
MOVED(pthread_getspecific, 0)
MOVED(pthread_key_create, ENOSYS)
MOVED(pthread_setspecific, ENOSYS)
MOVED(dladdr, 0)
MOVED(dlerror, 0)
