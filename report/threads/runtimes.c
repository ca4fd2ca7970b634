/* Go's locks pass by pthread and by libc's futex call. */
#include "analysis/symbols/elf_file.h"
#include "report/threads/locks.h"
#include "support/dictionary.h"

/* False for a file that has been examined already. */
static bool is_new_go(struct dictionary *examined, const char *path)
{
    struct elf_file file;
    if (!path || dictionary_get(examined, span_of(path)))
        return false;
    dictionary_add(examined, span_of(path))->value = examined;
    elf_file_open(&file, path);
    const bool is_go = elf_file_is_go(&file);
    elf_file_close(&file);
    return is_go;
}

void note_unseen_locks(struct report *report)
{
    struct dictionary examined = {0};
    bool found = false;
    EACH_SELECTED (process, report) {
        found |= is_new_go(&examined, (*process)->untraced_path);
        EACH (site, (*process)->sites)
            if (site->module && site->function &&
                strcmp(site->function->name, "pthread_create") == 0)
                found |= is_new_go(&examined,
                                   site->module->copy ? site->module->copy : site->module->path);
    }
    dictionary_clear(&examined, NULL);
    if (found)
        note_add(report, "unmeasured", 0, "Go's sync locks and channels (they do not use pthread)");
}
