// Boost.Context switches stacks by hand, and destroys a suspended fiber by unwinding it.
#include "check.h"

#include <boost/context/fiber.hpp>
#include <thread>
#include <vector>

using boost::context::fiber;

static fiber *home;

static int suspends(const void *left, const void *right)
{
    fiber *own = home;
    *own = std::move(*own).resume();
    home = own;
    return left != right;
}

static fiber sorts_for_ever(fiber &&caller)
{
    for (home = &caller;;) {
        int items[2] = {0};
        qsort(items, 2, sizeof *items, suspends);
    }
}

int main()
{
    std::vector<fiber> fibers;
    fibers.reserve(4);
    for (int i = 0; i < 4; i++)
        fibers.emplace_back(sorts_for_ever);
    const auto resume_all = [&fibers] {
        for (fiber &each : fibers)
            each = std::move(each).resume();
    };
    for (int round = 0; round < 5; round++) {
        resume_all();
        std::thread(resume_all).join();
    }
    fibers.clear();
    return 0;
}
