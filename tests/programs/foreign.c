/* A 32-bit program that needs no 32-bit libc. It runs its arguments. */
void start(long *stack);

void start(long *stack)
{
#ifdef __i386__
    __asm__ volatile("int $0x80"
                     :
                     : "a"(11), "b"(stack[2]), "c"(stack + 2), "d"(stack + stack[0] + 2));
    __asm__ volatile("int $0x80" : : "a"(1), "b"(98));
#else
    (void)stack;
#endif
}

#ifdef __i386__
__asm__(".globl _start\n_start: push %esp\ncall start");
#endif
