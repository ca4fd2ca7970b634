/*
 * Lets a program start on glibc before 2.34, by whose version the start files ask for this
 * function. The linker's `--wrap __libc_start_main` sends them here.
 */
typedef int start_function(void *, long, void *, void *, void *, void *, void *);
start_function first_version, start_main __asm__("__wrap___libc_start_main");
#ifdef __x86_64__
__asm__(".symver first_version, __libc_start_main@GLIBC_2.2.5");
#else
__asm__(".symver first_version, __libc_start_main@GLIBC_2.17");
#endif

int start_main(void *main, long count, void *words, void *init, void *fini, void *loaders_fini,
               void *stack)
{
    return first_version(main, count, words, init, fini, loaders_fini, stack);
}
