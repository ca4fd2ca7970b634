/* A program for `calltap optimize`. Some of its scenarios notice that they have been rewritten. */
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <sys/stat.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

/* GCC gives it both a jump table and a cold part. */
__attribute__((noinline)) static unsigned step(unsigned number)
{
    switch (number % 7) {
    case 0:
        return number / 7 + 11;
    case 1:
        return number * 3 + 1;
    case 2:
        return number ^ number >> 3;
    case 3:
        return number * 17 + 5;
    case 4:
        if (number % 10007 == 0)
            throw std::runtime_error("rare");
        return number + 9;
    default:
        return number * 5 + 3;
    }
}

__attribute__((noinline)) static unsigned compute(unsigned number, unsigned steps)
{
    for (unsigned i = 0; i < steps; i++) {
        try {
            number = step(number + i);
        } catch (const std::exception &) {
            number = i;
        }
    }
    return number;
}

static long own_size()
{
    struct stat status = {};
    stat("/proc/self/exe", &status);
    return status.st_size;
}

static void in_a_crowd()
{
    unsigned other = 0;
    std::thread([&] { other = compute(2, 1000); }).join();
    fflush(stdout);
    if (fork() == 0)
        exit((int)(compute(other, 1000) % 100));
    int status = 0;
    wait(&status);
    printf("%u %d\n", other, status);
}

/* The first argument names the scenario. The second is a number that some of them take. */
int main(int count, char **words)
{
    std::string scenario = count > 1 ? words[1] : "";
    long number = count > 2 ? strtol(words[2], nullptr, 10) : 0;
    printf("%s %u\n", words[0], compute(1, scenario == "long" ? 2000000 : 200000));
    if (scenario == "crowd") {
        in_a_crowd();
    } else if (scenario == "input") {
        int letters = 0;
        while (letters < 100000 && getchar() != EOF)
            letters++;
        return letters != number;
    } else if (scenario == "clock") {
        printf("at %lld\n", (long long)std::chrono::steady_clock::now().time_since_epoch().count());
    } else if (scenario == "size") {
        printf("\033[1m%ld bytes\n", own_size());
    } else if (scenario == "crash" && own_size() != number) {
        raise(SIGKILL);
    } else if (scenario == "once") {
        return mkdir("done", 0700) != 0;
    } else if (scenario == "wait") {
        mkdir("waiting", 0700);
        pause();
    } else if (scenario == "abrupt") {
        compute(1, 2000000);
        _exit(3);
    }
    return 0;
}
