/* Ways to load, use and lose the library of loaded.c. */
#include "check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

static void *load(const char *path, int mode)
{
    void *library = dlopen(path, mode);
    if (!library)
        fprintf(stderr, "%s\n", dlerror());
    CHECK(library);
    return library;
}

static void call(void *library, const char *name)
{
    void (*function)(void) = (void (*)(void))dlsym(library, name);
    CHECK(function);
    function();
}

static void work_and_say(void *library)
{
    call(library, "work");
    did("pthread_mutex_lock", 1);
}

/* LIBRARY now|lazy FUNCTION... */
static void deeply(char **arguments)
{
    int binding = strcmp(arguments[1], "now") == 0 ? RTLD_NOW : RTLD_LAZY;
    void *library = load(arguments[0], binding | RTLD_DEEPBIND);
    work_and_say(library);
    for (char **name = arguments + 2; *name; name++)
        call(library, *name);
}

/* The second dlopen loads nothing, and so changes no binding. */
static void deeply_again(char **arguments)
{
    load(arguments[0], RTLD_LAZY);
    work_and_say(load(arguments[0], RTLD_LAZY | RTLD_DEEPBIND));
}

static void in_a_namespace(char **arguments)
{
    CHECK(!dlmopen(LM_ID_NEWLM, "/no/such/library.so", RTLD_NOW));
    void *library = dlmopen(arguments[1] ? LM_ID_BASE : LM_ID_NEWLM, arguments[0], RTLD_NOW);
    CHECK(library);
    work_and_say(library);
    if (fork() == 0)
        _exit(0);
    CHECK(wait(NULL) > 0);
}

static void then_moves(char **arguments)
{
    void *library = load(arguments[0], RTLD_NOW);
    CHECK(chdir("/usr") == 0);
    work_and_say(library);
}

static void moves(char **arguments)
{
    (void)arguments;
    CHECK(chdir("/usr") == 0);
    work_and_say(RTLD_DEFAULT);
}

static void copy_file(const char *from, int to)
{
    int source = open(from, O_RDONLY);
    CHECK(source >= 0 && to >= 0);
    while (sendfile(to, source, NULL, 1 << 20) > 0)
        continue;
    close(source);
}

static void unpack(const char *from, const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);
    copy_file(from, fd);
    close(fd);
}

/* Each library in turn has the same path, which is deleted before its first call. */
static void unpacks(char **arguments)
{
    for (; *arguments; arguments++) {
        unpack(*arguments, "unpacked.so");
        void *library = load("./unpacked.so", RTLD_NOW);
        CHECK(unlink("unpacked.so") == 0);
        work_and_say(library);
        CHECK(dlclose(library) == 0);
    }
}

static void from_memory(char **arguments)
{
    char path[32];
    int fd = memfd_create("plugin", 0);
    copy_file(arguments[0], fd);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    void *library = load(path, RTLD_NOW);
    close(fd);
    work_and_say(library);
}

/* PATH NEXT: PATH was there before the run, and NEXT replaces it. */
static void rebuilds(char **arguments)
{
    void *library = load(arguments[0], RTLD_NOW);
    work_and_say(library);
    CHECK(rename(arguments[1], arguments[0]) == 0 && dlclose(library) == 0);
    work_and_say(load(arguments[0], RTLD_NOW));
}

/* ROUNDS LIBRARY...: prints whether they all had one address. */
static void reloads(char **arguments)
{
    void *first = NULL;
    int same = 1;
    /* The recorder's own mappings are made first. */
    lock_and_say(1);
    for (long round = 0; round < number(arguments[0]); round++) {
        for (char **path = arguments + 1; *path; path++) {
            void *library = load(*path, RTLD_NOW), *address = dlsym(library, "work");
            first = first ? first : address;
            same &= address == first;
            call(library, "work");
            CHECK(dlclose(library) == 0);
        }
    }
    printf("one address: %d\n", same);
}

/* ROUNDS LIBRARY: a page is left where it was, so that it gets a new address each time. */
static void wanders(char **arguments)
{
    for (long round = 0; round < number(arguments[0]); round++) {
        Dl_info where;
        void *library = load(arguments[1], RTLD_NOW);
        CHECK(dladdr(dlsym(library, "work"), &where));
        call(library, "work");
        CHECK(dlclose(library) == 0);
        CHECK(mmap(where.dli_fbase, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
              MAP_FAILED);
    }
}

/* LIBRARY [late]: it is loaded before the process's first traced call, or after. */
static void borrows_a_lock(char **arguments)
{
    if (arguments[1])
        lock_times(1);
    pthread_mutex_t *lock = dlsym(load(arguments[0], RTLD_NOW), "plugin_lock");
    CHECK(pthread_mutex_lock(lock) == 0 && pthread_mutex_unlock(lock) == 0);
}

static void deletes_itself(char **arguments)
{
    CHECK(unlink(arguments[0]) == 0);
    lock_and_say(3);
}

static void *reload_often(void *path)
{
    for (int round = 0; round < 200; round++) {
        void *library = load(path, RTLD_LAZY | RTLD_DEEPBIND);
        call(library, "work");
        CHECK(dlclose(library) == 0);
    }
    return NULL;
}

/* A thread for each of two libraries. */
static void races(char **arguments)
{
    pthread_t other = start_thread(reload_often, arguments[0]);
    reload_often(arguments[1]);
    CHECK(pthread_join(other, NULL) == 0);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario((const struct scenario[]){SCENARIO(deeply),
                                                  SCENARIO(deeply_again),
                                                  SCENARIO(in_a_namespace),
                                                  SCENARIO(then_moves),
                                                  SCENARIO(moves),
                                                  SCENARIO(unpacks),
                                                  SCENARIO(from_memory),
                                                  SCENARIO(rebuilds),
                                                  SCENARIO(reloads),
                                                  SCENARIO(wanders),
                                                  SCENARIO(borrows_a_lock),
                                                  SCENARIO(deletes_itself),
                                                  SCENARIO(races),
                                                  {0}},
                        argv);
}
