#include "launcher/hosts/ssh.h"

#include <unistd.h>

#define SWITCHES "1246AaCfGgKkMNnqsTtVvXxYy"
#define WITH_VALUE "BbcDEeFIiJLlmOoPpQRSWw"
#define CONNECTING "46ACKakBbcFIiJlmoPpS"
#define RUNNING_NOTHING "GNsVOQW"

static void take_option(struct ssh_command *ssh, struct pool *pool, char letter, const char *value)
{
    ssh->runs_nothing |= strchr(RUNNING_NOTHING, letter) ||
                         (letter == 'o' && span_matches_any(span_of(value), "RemoteCommand*,"
                                                                            "SessionType*"));
    ssh->chooses_terminal |= letter == 't' || letter == 'T';
    if (!strchr(CONNECTING, letter) ||
        (letter == 'o' && span_matches_any(span_of(value), "StdinNull*,ForkAfter*")))
        return;
    *PUSH(ssh->connection) = pool_adopt(pool, format("-%c", letter));
    if (value)
        *PUSH(ssh->connection) = value;
}

/* Takes the options of the word at `*at`, and moves to their last word. */
static bool take_options(struct ssh_command *ssh, struct pool *pool, char *const *words, size_t *at)
{
    for (const char *letter = words[*at] + 1; *letter; letter++) {
        if (strchr(WITH_VALUE, *letter)) {
            const char *value = letter[1] ? letter + 1 : words[++*at];
            if (value)
                take_option(ssh, pool, *letter, value);
            return value;
        }
        if (!strchr(SWITCHES, *letter))
            return false;
        take_option(ssh, pool, *letter, NULL);
    }
    return true;
}

static char *host_of(const char *destination)
{
    bool is_address = strncmp(destination, "ssh://", 6) == 0;
    const char *user_end = strrchr(destination, '@');
    const char *host = user_end ? user_end + 1 : is_address ? destination + 6 : destination;
    if (is_address && *host == '[')
        return must(strndup(host + 1, strcspn(host + 1, "]")));
    return must(strndup(host, strcspn(host, is_address ? ":/" : "")));
}

bool ssh_parse(char *const *words, struct pool *pool, struct ssh_command *ssh)
{
    bool valid = true, options_ended = false;
    size_t at = 1;
    *ssh = (struct ssh_command){0};
    /* Options may stand on both sides of the destination. */
    for (; valid && words[at]; at += valid) {
        if (!options_ended && strcmp(words[at], "--") == 0)
            options_ended = true;
        else if (!options_ended && words[at][0] == '-' && words[at][1])
            valid = take_options(ssh, pool, words, &at);
        else if (!ssh->destination)
            ssh->destination = words[at];
        else
            break;
    }
    if (ssh->connection.items)
        pool_adopt(pool, ssh->connection.items);
    if (!valid || !ssh->destination)
        return false;
    ssh->host = pool_adopt(pool, host_of(ssh->destination));
    ssh->command_at = at;
    return true;
}

name_list ssh_transport(const char *program, const struct ssh_command *ssh, struct pool *pool)
{
    /* Of two values for one setting, ssh takes the first. */
    static const char *const quiet[] = {"-Tx",
                                        "-oBatchMode=yes",
                                        "-oClearAllForwardings=yes",
                                        "-oControlMaster=no",
                                        "-oPermitLocalCommand=no",
                                        "-oLogLevel=ERROR"};
    name_list words = {0};
    *PUSH(words) = program;
    for (size_t i = 0; i < LENGTH(quiet); i++)
        *PUSH(words) = quiet[i];
    EACH (word, ssh->connection)
        *PUSH(words) = *word;
    *PUSH(words) = "-oConnectTimeout=10";
    *PUSH(words) = "--";
    *PUSH(words) = ssh->destination;
    pool_adopt(pool, words.items);
    return words;
}
