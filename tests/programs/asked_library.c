/* Functions of every shape, for --call. Built with another FACTOR, it is a rival library. */
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "asked.h"

#ifndef FACTOR
#define FACTOR 2
#endif

int variable = 7;

int twice(int number)
{
    return FACTOR * number;
}

int twice_again(int number)
{
    return twice(twice(number));
}

short narrow(signed char tiny, unsigned char byte, short half, unsigned short wide, bool flag)
{
    return (short)(tiny + byte + half - wide + flag);
}

unsigned long whole(long negative, unsigned long huge, unsigned large)
{
    return huge + (unsigned long)negative - large;
}

float mixed(float single, int count, double real)
{
    return single * (float)count + (float)real;
}

long double extended(int before, long double wide, double after)
{
    return before + wide + after;
}

double spilled(int a, int b, int c, int d, int e, int f, char g, long double h, const char *i,
               double j, double k, double l, double m, double n, double o, double p, double q,
               float r, long s, double t)
{
    return (double)(a + b + c + d + e + f + g + h + (double)strlen(i) + j + k + l + m + n + o + p +
                    q + 1000 * r + 10000 * (double)s + 100000 * t);
}

const char *echo(const char *text)
{
    errno++;
    return text;
}

int apply(int (*function)(int), int number)
{
    return function(number) + 1;
}

int (*address_of_twice(void))(int)
{
    return twice;
}

__attribute__((constructor)) static void load(void)
{
    variable = twice(100);
}
