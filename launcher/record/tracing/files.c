#include "launcher/record/tracing/tracing.h"

#include <errno.h>
#include <stdio.h>

int settings_file_read(const char *path, const char *option, struct text *contents)
{
    FILE *file = fopen(path, "re");
    if (file)
        contents->size += fread(text_room(contents, LONGEST_SETTINGS_FILE + 1), 1,
                                LONGEST_SETTINGS_FILE + 1, file);
    int error = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (error)
        return fail("cannot read %s: %s (check the path that %s gives)", path, strerror(error),
                    option);
    if (contents->size > LONGEST_SETTINGS_FILE)
        return fail("%s is over 1 MiB (check the path that %s gives)", path, option);
    return 0;
}
