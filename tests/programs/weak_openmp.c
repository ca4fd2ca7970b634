/* Uses OpenMP only where it finds it. Built as a library, it has a variable called VERSION. */
#include <dlfcn.h>
#include <stdio.h>

void omp_init_lock(void *lock) __attribute__((weak));
int omp_get_max_threads(void) __attribute__((weak));
void GOMP_barrier(void) __attribute__((weak));
const char *version(void);

#ifdef LIBRARY
const char *VERSION = "the library's own";

const char *version(void)
{
    return VERSION;
}
#else
int main(void)
{
    void *lock[8];
    if (omp_init_lock) {
        omp_init_lock(lock);
        printf("OpenMP has %d threads\n", omp_get_max_threads());
    }
    printf("%d %d %s\n", GOMP_barrier != NULL, dlsym(RTLD_DEFAULT, "omp_set_lock") != NULL,
           version());
    return 0;
}
#endif
