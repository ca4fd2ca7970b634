/*
 * reloads [load PATH | memfd PATH | unload | work | remove PATH | overwrite FROM TO | move FROM TO
 *          | chdir PATH | wait]...
 *
 * With -DNAME it is the library, whose `work` computes in a static function of that name.
 */
#include "check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>

#ifdef NAME
void work(void);

__attribute__((noinline)) static void NAME(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

void work(void)
{
    NAME();
}
#else
static int copy_to(int target, const char *path)
{
    int source = open(path, O_RDONLY);
    CHECK(source >= 0 && target >= 0 && sendfile(target, source, NULL, 1 << 30) > 0);
    close(source);
    return target;
}

static void *load_from_memory(const char *path)
{
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", copy_to(memfd_create("plugin.so", 0), path));
    return dlopen(name, RTLD_NOW);
}

static void wait_for_a_line(void)
{
    puts("ready");
    fflush(stdout);
    CHECK(getchar() == '\n');
}

int main(int count, char **words)
{
    void *library = NULL;
    for (int i = 1; i < count; i++) {
        const char *step = words[i];
        if (strcmp(step, "load") == 0) {
            CHECK(library = dlopen(words[++i], RTLD_NOW));
        } else if (strcmp(step, "memfd") == 0) {
            CHECK(library = load_from_memory(words[++i]));
        } else if (strcmp(step, "unload") == 0) {
            CHECK(library && dlclose(library) == 0);
        } else if (strcmp(step, "work") == 0) {
            ((void (*)(void))dlsym(library, "work"))();
        } else if (strcmp(step, "remove") == 0) {
            CHECK(unlink(words[++i]) == 0);
        } else if (strcmp(step, "chdir") == 0) {
            CHECK(chdir(words[++i]) == 0);
        } else if (strcmp(step, "overwrite") == 0) {
            close(copy_to(open(words[i + 2], O_WRONLY | O_CREAT | O_TRUNC, 0600), words[i + 1]));
            i += 2;
        } else if (strcmp(step, "move") == 0) {
            CHECK(rename(words[i + 1], words[i + 2]) == 0);
            i += 2;
        } else {
            wait_for_a_line();
        }
    }
    return 0;
}
#endif
