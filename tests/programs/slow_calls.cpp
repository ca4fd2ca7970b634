// Slow calls behind the standard library, whose own functions are the sites when built with -O0.
#include <chrono>
#include <condition_variable>
#include <thread>

static const std::chrono::milliseconds a_while(100);

static void sleeps()
{
    std::this_thread::sleep_for(a_while); // sleeps here
}

static void times_out()
{
    std::mutex mutex;
    std::condition_variable never;
    std::unique_lock<std::mutex> lock(mutex);
    never.wait_for(lock, a_while, [] { return false; }); // times out here
}

int main()
{
    sleeps();
    times_out();
    return 0;
}
