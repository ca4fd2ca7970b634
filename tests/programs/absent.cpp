// Is off the CPU, or in a library, in known ways. It prints what it measured itself.
#include "check.h"

#include <algorithm>
#include <ctime>
#include <sched.h>
#include <sys/syscall.h>
#include <vector>

#define SEPARATE __attribute__((noinline))

static long now_ns(clockid_t clock)
{
    timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void stay_on_this_cpu()
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    CHECK(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
}

static void naps(char **)
{
    for (int i = 0; i < 10; i++) {
        long start = now_ns(CLOCK_MONOTONIC_RAW);
        usleep(20000);
        printf("%d %ld\n", gettid(), now_ns(CLOCK_MONOTONIC_RAW) - start);
    }
}

static void *compete(void *)
{
    while (now_ns(CLOCK_THREAD_CPUTIME_ID) < 100000000)
        continue;
    return nullptr;
}

static void rivals(char **)
{
    stay_on_this_cpu();
    pthread_t rival = start_thread(compete, nullptr);
    compete(nullptr);
    pthread_join(rival, nullptr);
}

static void *nap_often(void *)
{
    for (int i = 0; i < 4000; i++)
        usleep(1);
    return nullptr;
}

static void storm(char **)
{
    pthread_t threads[8];
    stay_on_this_cpu();
    for (pthread_t &thread : threads)
        thread = start_thread(nap_often, nullptr);
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
}

static void *nap_for_ever(void *)
{
    for (;;)
        usleep(1);
}

// No agent sees this sleep, so only the record of switches would.
static void bystander(char **)
{
    const timespec second = {1, 0};
    stay_on_this_cpu();
    for (int i = 0; i < 8; i++)
        start_thread(nap_for_ever, nullptr);
    CHECK(syscall(SYS_nanosleep, &second, nullptr) == 0);
}

namespace shop
{
template <class Item> inline __attribute__((always_inline)) void restock(std::vector<Item> &items)
{
    memset(items.data(), static_cast<int>(items.size()), items.size()); // restock fills here
}

SEPARATE void arrange(std::vector<unsigned> &items)
{
    for (size_t i = 0; i < items.size(); i++)
        items[i] = static_cast<unsigned>(i * 2654435761U);
    std::sort(items.begin(), items.end()); // arrange sorts here
}
} // namespace shop

static void libraries(char **)
{
    std::vector<char> bytes(4 << 20);
    std::vector<unsigned> numbers(50000);
    for (long end = now_ns(CLOCK_THREAD_CPUTIME_ID) + 100000000;
         now_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        shop::restock(bytes);
    for (long end = now_ns(CLOCK_THREAD_CPUTIME_ID) + 100000000;
         now_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        shop::arrange(numbers);
}

int main(int, char **argv)
{
    static const scenario scenarios[] = {SCENARIO(naps),      SCENARIO(rivals),    SCENARIO(storm),
                                         SCENARIO(bystander), SCENARIO(libraries), {}};
    return run_scenario(scenarios, argv);
}
