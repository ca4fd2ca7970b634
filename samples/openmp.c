/* Counts primes in a parallel loop, whose later iterations take far longer than the first. */
#include <stdbool.h>
#include <stdio.h>

#define LIMIT 60000

static bool is_prime(int number)
{
    for (int divisor = 2; divisor < number; divisor++)
        if (number % divisor == 0)
            return false;
    return number > 1;
}

int main(void)
{
    int primes = 0;
#pragma omp parallel for schedule(runtime) reduction(+ : primes)
    for (int number = 0; number < LIMIT; number++)
        primes += is_prime(number);
    printf("%d primes under %d\n", primes, LIMIT);
    return 0;
}
