// Waits behind C++'s library.
#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

static void nap()
{
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

static void refresh(std::mutex &cache, std::atomic<int> &stage)
{
    const std::lock_guard<std::mutex> held(cache); // refreshes
    stage = 1;
    nap();
}

static void look_up(std::mutex &cache)
{
    const std::lock_guard<std::mutex> held(cache); // looks up
}

int main()
{
    const auto cache = std::make_unique<std::mutex>();
    std::atomic<int> stage{0};
    std::promise<int> answer;
    std::thread other([&] {
        refresh(*cache, stage);
        nap();
        answer.set_value(0);
        nap();
        stage = 2;
        stage.notify_one();
    });
    while (stage == 0)
        std::this_thread::yield();
    look_up(*cache);
    const int result = answer.get_future().get(); // awaits the future
    stage.wait(1);                                // awaits the atomic
    other.join();
    return result;
}
