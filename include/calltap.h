/*
 * calltap's trace points, for C and C++. They need no link flag, and in a program that is not
 * traced each is one branch that is never taken. With CALLTAP_DISABLE defined, they are nothing.
 *
 *     calltap_begin("solve");  calltap_end();     a region; regions nest, in each thread
 *     CALLTAP_SCOPE("solve");                     a region that ends with the enclosing block
 *     calltap_mark("checkpoint");                 an instant
 *     calltap_value("residual", 0.25);            a number over time
 *     calltap_pause();  calltap_resume();         whether this process's calls are recorded
 *
 * A name is copied at once. Each argument is evaluated once, traced or not.
 */
#ifndef CALLTAP_H
#define CALLTAP_H

#ifdef __cplusplus
extern "C" {
#endif

/* Programs are built with these numbers, so they never change. calltap.f90 has them too. */
enum calltap_point {
    CALLTAP_BEGIN = 1,
    CALLTAP_END = 2,
    CALLTAP_MARK = 3,
    CALLTAP_VALUE = 4,
    CALLTAP_PAUSE = 5,
    CALLTAP_RESUME = 6
};

/* The agent's entry. A negative `length` says that `name` ends in a zero byte. */
typedef void calltap_entry(int point, const char *name, long length, double value);

#if defined(CALLTAP_DISABLE)
#define CALLTAP_FIND_(entry) entry = 0
#elif defined(__x86_64__) && defined(__LP64__) && !defined(__PIC__)
/* In code that is not position-independent, the linker would settle a weak symbol as absent. */
#define CALLTAP_FIND_(entry) \
    __asm__(".weak calltap_trace_point\n\t" \
            "{movq calltap_trace_point@GOTPCREL(%%rip), %0" \
            "|mov %0, QWORD PTR calltap_trace_point@GOTPCREL[rip]}" \
            : "=r"(entry))
#else
extern calltap_entry calltap_trace_point __attribute__((weak, visibility("default")));
#define CALLTAP_FIND_(entry) entry = calltap_trace_point
#endif

/* Inlined even without optimisation, so that the agent's return address is in the caller. */
#define CALLTAP_INLINE_ static __inline__ __attribute__((always_inline, artificial, unused))

CALLTAP_INLINE_ void calltap_point_(int point, const char *name, double value)
{
    calltap_entry *entry;
    CALLTAP_FIND_(entry);
    if (__builtin_expect(!!entry, 0)) {
        entry(point, name, -1, value);
        __asm__ __volatile__(""); /* prevents a tail call */
    }
}

CALLTAP_INLINE_ void calltap_begin(const char *name)
{
    calltap_point_(CALLTAP_BEGIN, name, 0);
}

CALLTAP_INLINE_ void calltap_end(void)
{
    calltap_point_(CALLTAP_END, "", 0);
}

CALLTAP_INLINE_ void calltap_mark(const char *name)
{
    calltap_point_(CALLTAP_MARK, name, 0);
}

CALLTAP_INLINE_ void calltap_value(const char *name, double value)
{
    calltap_point_(CALLTAP_VALUE, name, value);
}

CALLTAP_INLINE_ void calltap_pause(void)
{
    calltap_point_(CALLTAP_PAUSE, "", 0);
}

CALLTAP_INLINE_ void calltap_resume(void)
{
    calltap_point_(CALLTAP_RESUME, "", 0);
}

CALLTAP_INLINE_ void calltap_end_scope_(const char *scope)
{
    (void)scope;
    calltap_end();
}

#define CALLTAP_SCOPE(name) CALLTAP_SCOPE_(name, __COUNTER__)
#define CALLTAP_SCOPE_(name, number) CALLTAP_SCOPE_NUMBERED_(name, number)
#define CALLTAP_SCOPE_NUMBERED_(name, number) \
    const char calltap_scope_##number __attribute__((cleanup(calltap_end_scope_), unused)) = \
        (calltap_begin(name), '\0')

#ifdef __cplusplus
}
#endif

#endif
