/* asked_library.c's functions. The tests give this file to --call. */
#ifndef ASKED_H
#define ASKED_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

int twice(int number);
int twice_again(int number);
short narrow(signed char tiny, unsigned char byte, short half, unsigned short wide, bool flag);
unsigned long whole(long negative, unsigned long huge, unsigned large);
float mixed(float single, int count, double real);
long double extended(int before, long double wide, double after);
double spilled(int a, int b, int c, int d, int e, int f, char g, long double h, const char *i,
               double j, double k, double l, double m, double n, double o, double p, double q,
               float r, long s, double t);
const char *echo(const char *text);
int apply(int (*function)(int), int number);
int (*address_of_twice(void))(int);

#ifdef __cplusplus
}
#endif

#endif
