/* Calls asked_library.c's functions in the way that its first argument names. */
#include "asked.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

extern "C" int variable;

static int (*volatile table[])(int) = {twice};

static void shapes()
{
    printf("%d\n", narrow(-3, 200, -300, 60000, true));
    printf("%lu\n", whole(-5000000000, 18000000000000000000UL, 4000000000U));
    printf("%g\n", mixed(0.1F, -4, 1e-300));
    printf("%.19Lg\n", extended(1, 0.1L, 0.25));
    printf("%.17g\n", spilled(1, 2, 3, 4, 5, 6, 7, 8.5L, "nine", 10, 11, 12, 13, 14, 15, 16, 17,
                              18.5F, 19, 20));
}

static void strings()
{
    char *pages =
        (char *)mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 'x', 8192);
    mprotect(pages + 4096, 4096, PROT_NONE);
    std::string full(128, 'f');
    errno = 0;
    for (const char *text : {"say \"hi\"", "", (const char *)nullptr, (const char *)1,
                             (const char *)-1, (const char *)0x7000000000, full.c_str(),
                             (const char *)pages, (const char *)pages + 4093})
        if (echo(text) != text)
            puts("another result");
    printf("errno %d\n", errno);
}

static void binding()
{
    int (*volatile pointer)(int) = twice;
    int sum = twice(1); /* FIRST TWICE */
    sum += pointer(2) + table[0](3) + twice_again(4) + address_of_twice()(5);
    printf("%d %d, equal: %d\n", sum, variable,
           pointer == table[0] && pointer == address_of_twice());
    puts("calls twice 7\ncalls twice_again 1");
}

static int refuse(int number)
{
    if (number % 2)
        throw std::runtime_error("odd");
    return twice(number);
}

static void exceptions()
{
    for (int number = 0; number < 40; number++) {
        try {
            printf("%d\n", apply(refuse, number));
        } catch (const std::exception &error) {
            puts(error.what());
        }
    }
    puts("calls apply 40\ncalls twice 21");
}

static void crowd()
{
    std::vector<std::thread> threads(4);
    for (auto &thread : threads)
        thread = std::thread([] {
            for (int i = 0; i < 5000; i++)
                twice_again(i);
        });
    for (auto &thread : threads)
        thread.join();
    if (fork() == 0)
        _exit(twice(0));
    wait(nullptr);
    puts("calls twice_again 20000\ncalls twice 40002");
}

int main(int count, char **words)
{
    std::string scenario = count > 1 ? words[1] : "";
    if (scenario == "shapes")
        shapes();
    else if (scenario == "strings")
        strings();
    else if (scenario == "binding")
        binding();
    else if (scenario == "exceptions")
        exceptions();
    else if (scenario == "crowd")
        crowd();
    else if (scenario == "hang")
        apply([](int) { return pause(); }, 5);
    return 0;
}
