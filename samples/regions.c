/* Heat spreading over a plate, with trace points around each phase. */
#include <calltap.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define SIDE 600
#define STEPS 200

typedef double row[SIDE];

static void relax(row *to, row *from)
{
    CALLTAP_SCOPE("relax");
    for (int y = 1; y < SIDE - 1; y++)
        for (int x = 1; x < SIDE - 1; x++)
            to[y][x] = (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]) / 4;
}

static double residual(row *one, row *other)
{
    CALLTAP_SCOPE("residual");
    double largest = 0;
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            largest = fmax(largest, fabs(one[y][x] - other[y][x]));
    return largest;
}

int main(void)
{
    static row plates[2][SIDE];
    double change = 0;

    calltap_begin("set up");
    for (int y = 0; y < SIDE; y++)
        plates[0][y][0] = plates[1][y][0] = 100 * sin(M_PI * y / SIDE);
    calltap_end();

    calltap_begin("solve");
    for (int step = 1; step <= STEPS; step++) {
        relax(plates[step % 2], plates[1 - step % 2]);
        if (step % 10 == 0) {
            change = residual(plates[0], plates[1]);
            calltap_value("residual", change);
        }
        if (step == STEPS / 2)
            calltap_mark("half way");
    }
    calltap_end();

    printf("after %d steps, the largest change is %.4f\n", STEPS, change);
    return EXIT_SUCCESS;
}
