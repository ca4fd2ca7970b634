// Destructors must run when a thread exits or is cancelled, and exceptions must pass our wrappers.
#include "check.h"

#include <mutex>
#include <semaphore.h>
#include <stdexcept>

namespace bank
{
struct Witness {
    ~Witness()
    {
        puts("destroyed");
    }
};

template <typename A, typename B> __attribute__((noinline)) void transfer(A, B)
{
    static std::mutex mutex;
    const std::lock_guard<std::mutex> guard(mutex); // transfer locks here
    did("pthread_mutex_lock", 1);
}
} // namespace bank

static void *exits(void *)
{
    const bank::Witness witness;
    pthread_exit(nullptr);
}

static void *is_cancelled(void *)
{
    const bank::Witness witness;
    sem_t never;
    sem_init(&never, 0, 0);
    pthread_cancel(pthread_self());
    sem_wait(&never);
    return nullptr;
}

int main()
{
    pthread_join(start_thread(exits, nullptr), nullptr);
    pthread_join(start_thread(is_cancelled, nullptr), nullptr);
    did("sem_wait", 1);
    std::once_flag once;
    for (int i = 0; i < 3; i++) {
        try {
            std::call_once(once, [] { throw std::runtime_error("thrown"); });
        } catch (const std::runtime_error &error) {
            puts(error.what());
        }
        bank::transfer(1, 2.0);
    }
    return 0;
}
