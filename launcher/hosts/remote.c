/* calltap remote: the halves of calltap that other calltaps start. */
#include "common/span.h"
#include "launcher/commands/collect.h"
#include "launcher/hosts/channel.h"
#include "launcher/hosts/hosts.h"
#include "launcher/hosts/sides.h"
#include "launcher/record/supervisor.h"
#include "launcher/sampler/sampler.h"

#include <unistd.h>

/* The words are the settings, and then the command for the user's shell, or none for a login. */
static int remote_run(struct arguments *arguments, char **words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        word_decode(words[i]);
    char *given = getenv("SHELL");
    char *shell = given && *given ? given : "/bin/sh", *command = words[count - 1];
    char *name = (char *)span_base_name(span_of(shell)).data;
    /* Under sshd a shell goes by its bare name. In csh and fish, that word would be an argument. */
    size_t operand_count = !*command ? 2 : span_matches_any(span_of(name), "*csh,fish") ? 3 : 4;
    char *operands[] = {shell, *command ? "-c" : "-l", command, name, NULL};
    operands[operand_count] = NULL;
    struct collected collected;
    sides_prepare_accelerator((const char *const *)words, count - 1);
    /* ssh returns when the command does, whatever that leaves running. */
    arguments->values[OPTION_NO_WAIT] = "1";
    arguments->values[OPTION_QUIET] = "1";
    arguments->values[OPTION_JOIN] = "1";
    sampler_inherit_default(arguments);
    arguments->operands = operands;
    arguments->operand_count = operand_count;
    if (collect(arguments, &collected) == 0)
        return end_like(collected.status);
    say("the command runs untraced");
    sides_leave_run();
    execv(shell, operands);
    return EXIT_NOT_FOUND;
}

static int run_remote(struct arguments *arguments)
{
    struct span part = span_of(arguments->operands[0]);
    size_t count = arguments->operand_count;
    if (span_is(part, "ssh") && count >= 4)
        return remote_follow(arguments->operands + 1);
    if (span_is(part, "run") && count >= 2)
        return remote_run(arguments, arguments->operands + 1, count - 1);
    if (span_is(part, "serve"))
        return remote_serve();
    fail("only calltap itself has a use for `calltap remote` (to trace other hosts, see --hosts)");
    return EXIT_USAGE;
}

const struct command remote_command = {
    "remote",
    "serve|run|ssh ...",
    "Work for a calltap on another host. That one starts it",
    "    calltap profile --hosts node1,node2 ./run.sh\n",
    REMOTE_OPTIONS,
    run_remote,
};
