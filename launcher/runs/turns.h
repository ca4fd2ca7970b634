/* Who may begin, clear or move a run. One at a time may, on any file system. */
#ifndef CALLTAP_LAUNCHER_RUNS_TURNS_H
#define CALLTAP_LAUNCHER_RUNS_TURNS_H

#include <stdbool.h>

#define CLAIM_FILE ".calltap.claim"

/*
 * The claim decides. The lock, where there is one, lets others wait without asking again and again,
 * for as long as the holder lives. Zeroed, a turn holds nothing.
 */
struct turn {
    char *claim;
    struct temporary *temporary; /* the same, for a signal to remove */
    int lock;                    /* a descriptor, plus 1 */
};

/* Waits for it. A signal that ends calltap ends the turn too. */
struct turn turn_take(const char *directory);

/*
 * For those who only add to what is there: keeps out whoever would take a turn, where locks work.
 * turn_claim then makes it a turn, or waits for another's to end and returns false.
 */
struct turn turn_share(const char *directory);
bool turn_claim(struct turn *turn, const char *directory);

/* Leaves the directory empty, and keeps the lock. */
void turn_drop_claim(struct turn *turn);

void turn_end(struct turn *turn);

#endif
