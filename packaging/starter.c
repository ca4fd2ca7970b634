/*
 * The tarball's bin/calltap, which runs on any glibc from 2.28. It starts libexec/calltap: with the
 * machine's glibc where that is as new as the build's, and else with the one that is bundled.
 */
#include <errno.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TEXT_OF(number) TEXT_OF_(number)
#define TEXT_OF_(number) #number
#define BUILDS_GLIBC "2." TEXT_OF(__GLIBC_MINOR__)
#define EXIT_OWN_FAILURE 125

/* As in the launcher, this keeps the runtime of a traced parent from recording it. */
const char calltap_launcher = 1;

static void start_with_bundled_glibc(const char *tree, char *launcher, int count, char **words)
{
    const char *users_path = getenv("LD_LIBRARY_PATH");
    char **all = calloc((size_t)count + 4, sizeof *all);
    if (!all || asprintf(&all[0], "%s/libexec/calltap-loader", tree) < 0 ||
        asprintf(&all[2], "$ORIGIN/../lib/calltap/glibc%s%s", users_path && *users_path ? ":" : "",
                 users_path ? users_path : "") < 0)
        exit(EXIT_OWN_FAILURE);
    all[1] = "--library-path";
    all[3] = launcher;
    memcpy(all + 4, words + 1, (size_t)count * sizeof *all);
    execv(all[0], all);
    free(all);
}

int main(int count, char **words)
{
    char tree[PATH_MAX], *launcher;
    if (!realpath("/proc/self/exe", tree)) {
        perror("calltap: cannot read /proc/self/exe");
        return EXIT_OWN_FAILURE;
    }
    for (int level = 0; level < 2 && strrchr(tree, '/'); level++)
        *strrchr(tree, '/') = '\0';
    if (asprintf(&launcher, "%s/libexec/calltap", tree) < 0)
        return EXIT_OWN_FAILURE;
    if (strverscmp(gnu_get_libc_version(), BUILDS_GLIBC) >= 0)
        execv(launcher, words);
    else
        start_with_bundled_glibc(tree, launcher, count, words);
    fprintf(stderr, "calltap: cannot run %s: %s (keep the tarball's directories together)\n",
            launcher, strerror(errno));
    return EXIT_OWN_FAILURE;
}
