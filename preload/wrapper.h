/*
 * Wrappers made from table rows. Every parameter of a wrapped function is an integer or a pointer,
 * so each is passed on as a machine word, and one build serves libraries whose types differ.
 */
#ifndef CALLTAP_PRELOAD_WRAPPER_H
#define CALLTAP_PRELOAD_WRAPPER_H

#include <stdint.h>

typedef uint64_t word;

#define EXPORT __attribute__((visibility("default")))

/* The number of its arguments, from 1 to 14. A row with no parameters says `void`, and gets one. */
#define COUNT_OF(...) COUNT_OF_(__VA_ARGS__, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define COUNT_OF_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, count, ...) count

/* `prefix a0, prefix a1, …`, `count` times. */
#define WORDS(count, prefix) WORDS_(count, prefix)
#define WORDS_(count, prefix) WORDS_##count(prefix)
#define WORDS_1(p) p a0
#define WORDS_2(p) WORDS_1(p), p a1
#define WORDS_3(p) WORDS_2(p), p a2
#define WORDS_4(p) WORDS_3(p), p a3
#define WORDS_5(p) WORDS_4(p), p a4
#define WORDS_6(p) WORDS_5(p), p a5
#define WORDS_7(p) WORDS_6(p), p a6
#define WORDS_8(p) WORDS_7(p), p a7
#define WORDS_9(p) WORDS_8(p), p a8
#define WORDS_10(p) WORDS_9(p), p a9
#define WORDS_11(p) WORDS_10(p), p a10
#define WORDS_12(p) WORDS_11(p), p a11
#define WORDS_13(p) WORDS_12(p), p a12
#define WORDS_14(p) WORDS_13(p), p a13

#define MAX_ARGUMENTS 14

/* The head of a function that is exported as `symbol`, whatever a system header declares. */
#define WRAPPER(identifier, symbol, count) \
    EXPORT word identifier(WORDS(count, word)) __asm__(symbol); \
    word identifier(WORDS(count, word))

#define PROTOTYPE(result, name, ...) #result " " #name "(" #__VA_ARGS__ ")"

/* Where a call came from: its return address, and the caller's stack pointer. */
struct origin {
    uintptr_t address, stack;
};

#define NO_ADDRESS 1

/* Above these bits, an origin's address may have the id of a managed stack: see managed.h. */
#define CODE_ADDRESS_BITS 48

static inline uintptr_t code_address(uintptr_t address)
{
    return address & ((1ULL << CODE_ADDRESS_BITS) - 1);
}

#define ORIGIN \
    ((struct origin){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa()})

/* Calls `real`. A function ignores words beyond its own, so `arguments` has 6 or else 14. */
static inline word invoke(void *real, const word *a, unsigned count)
{
    if (count <= 6)
        return ((word(*)(WORDS(6, word)))real)(a[0], a[1], a[2], a[3], a[4], a[5]);
    return ((word(*)(WORDS(14, word)))real)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8],
                                            a[9], a[10], a[11], a[12], a[13]);
}

/* Declares `arguments`, of the length that invoke reads. */
#define ARGUMENTS(count) word arguments[(count) <= 6 ? 6 : MAX_ARGUMENTS] = {WORDS(count, )}

#endif
