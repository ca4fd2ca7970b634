#include "launcher/runs/turns.h"

#include "common/files.h"
#include "support/claim.h"
#include "support/temporary.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

static struct turn lock_directory(const char *directory, int kind)
{
    int fd = file_open(directory, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return (struct turn){0};
    flock(fd, kind);
    return (struct turn){.lock = fd + 1};
}

struct turn turn_take(const char *directory)
{
    struct turn turn = lock_directory(directory, LOCK_EX);
    turn.claim = format("%s/" CLAIM_FILE, directory);
    for (;; claim_await(turn.claim)) {
        sigset_t mask = signals_hold();
        int error = claim_try(turn.claim);
        turn.temporary = error ? NULL : temporary_adopt(turn.claim);
        signals_release(&mask);
        if (error != -EEXIST)
            break;
    }
    return turn;
}

struct turn turn_share(const char *directory)
{
    return lock_directory(directory, LOCK_SH);
}

bool turn_claim(struct turn *turn, const char *directory)
{
    char *claim = format("%s/" CLAIM_FILE, directory);
    int error = claim_try(claim);
    if (error == -EEXIST) {
        claim_await(claim);
        free(claim);
        return false;
    }
    /* On a file system with no links, or no room for one, the lock has to do. */
    if (error)
        flock(turn->lock - 1, LOCK_EX);
    turn->claim = claim;
    return true;
}

void turn_drop_claim(struct turn *turn)
{
    /* Another may have broken it, and made its own. */
    sigset_t mask = signals_hold();
    if (turn->claim)
        claim_release(turn->claim);
    if (turn->temporary)
        turn->temporary->kept = true;
    temporary_free(turn->temporary);
    signals_release(&mask);
    free(turn->claim);
    *turn = (struct turn){.lock = turn->lock};
}

void turn_end(struct turn *turn)
{
    turn_drop_claim(turn);
    file_close(turn->lock - 1);
    *turn = (struct turn){0};
}
