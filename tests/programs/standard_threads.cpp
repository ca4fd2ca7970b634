// A std::thread, whose start routine is the library's.
#include <ctime>
#include <thread>

[[gnu::noinline]] static void encode_frames()
{
    timespec now{};
    for (volatile long turns = 0; now.tv_sec == 0 && now.tv_nsec < 150000000; turns = turns + 1)
        if (turns % 100000 == 0)
            clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
}

int main()
{
    std::thread(encode_frames).join();
}
