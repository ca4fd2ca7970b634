#include "formats/trace/deletion.h"

#include "common/files.h"
#include "support/messages.h"

#include <unistd.h>

bool run_was_deleted(const char *directory)
{
    char *path OWNED = format("%s/" DELETED_FILE, directory);
    return access(path, F_OK) == 0;
}

uint64_t deleted_fingerprint(const char *directory)
{
    char *path OWNED = format("%s/" DELETED_FILE, directory), line[32];
    file_read_line(path, line, sizeof line);
    return strtoull(line, NULL, 16);
}

int run_refuse_deleted(const char *directory)
{
    return fail("this needs the raw data of %s, which `report --delete` removed (its database "
                "still gives the summary, and whole tables but for `events`)",
                directory);
}
