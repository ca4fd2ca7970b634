// Waits inside the C++ library, where the call's own site is never the user's.
#include "corpus.h"

#include <chrono>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

COMPUTES(train)
COMPUTES(evaluate)
COMPUTES(rebalance)

SEPARATE static void download()
{
    std::this_thread::sleep_for(std::chrono::milliseconds(45 * scale));
}

// A future that is dropped waits for its job, so the jobs run one by one.
static void dropped_futures()
{
    std::vector<std::future<void>> kept;
    for (int i = 0; i < 8; i++) {
        auto job = std::async(std::launch::async, download);
        if (fixed)
            kept.push_back(std::move(job));
    }
}

static void awaited_future()
{
    std::promise<void> trained;
    std::thread trainer([&] {
        train(slow(320) * scale);
        trained.set_value();
    });
    trained.get_future().get();
    evaluate(40.0 * scale);
    trainer.join();
}

static void guarded_tree()
{
    std::mutex tree;
    auto insert = [&] {
        REPEAT (key, 30) {
            evaluate(1);
            const std::lock_guard<std::mutex> guard(tree);
            rebalance(slow(6));
        }
    };
    std::thread other(insert);
    insert();
    other.join();
}

int main(int, char **argv)
{
    const corpus_case cases[] = {
        CASE(dropped_futures), CASE(awaited_future), CASE(guarded_tree), {}};
    return run_case(cases, argv);
}
