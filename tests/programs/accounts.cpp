// Locks through the standard library's inlined wrappers, and then computes for a while.
#include <ctime>
#include <mutex>

#define SEPARATE __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))

namespace bank
{
std::mutex vault;
volatile long balance;

namespace
{
INLINED void credit(long amount)
{
    std::lock_guard<std::mutex> guard(vault); // credit locks here
    balance = balance + amount;
}
} // namespace

SEPARATE void deposit(long amount)
{
    credit(amount); // deposit calls here
}

SEPARATE long audit()
{
    std::lock_guard<std::mutex> guard(vault); // audit locks here
    return balance;
}

// The constant argument makes GCC call a copy of it.
SEPARATE static void compound(long rate)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 25; clock() < end;) {
        // clang-format off
        for (int i = 0; i < 50000; i++) balance = balance % 1000 * rate; // the hot line
        // clang-format on
    }
}
} // namespace bank

int main()
{
    for (int i = 0; i < 30; i++)
        bank::deposit(i); // main deposits here
    for (int i = 0; i < 5; i++)
        bank::audit();
    bank::compound(3);
    bank::compound(3);
}
