#include "formats/trace/deletion.h"

#include "formats/support/text.h"

#include <unistd.h>

bool run_was_deleted(const char *directory)
{
    char *path OWNED = format("%s/" DELETED_FILE, directory);
    return access(path, F_OK) == 0;
}
