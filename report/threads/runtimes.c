/* The languages whose locks pass pthread by, known by the code that starts their threads. */
#include "analysis/symbols/elf_file.h"
#include "report/threads/locks.h"
#include "support/dictionary.h"

enum language { OTHER, JAVA, GO, RUST, LANGUAGES };

static const char *const unseen_locks[LANGUAGES] = {
    [JAVA] =
        "Java's synchronized and java.util.concurrent locks (the locks shown are the JVM's own)",
    [GO] = "Go's sync locks and channels (they do not use pthread)",
    [RUST] = "Rust's Mutex, RwLock and Condvar (they do not use pthread)",
};

/* Rust's library reads this variable when it starts a thread, and a stripped file still has it. */
#define RUST_MARK "RUST_MIN_STACK"

static bool has_rust_mark(const struct elf_file *file)
{
    struct bytes constants = elf_section_contents(elf_file_section(file, ".rodata"));
    return constants.data && memmem(constants.data, constants.size, RUST_MARK, strlen(RUST_MARK));
}

static enum language language_of(const char *path)
{
    struct elf_file file;
    if (span_is(span_base_name(span_of(path)), "libjvm.so"))
        return JAVA;
    elf_file_open(&file, path);
    enum language language = elf_file_is_go(&file) ? GO : has_rust_mark(&file) ? RUST : OTHER;
    elf_file_close(&file);
    return language;
}

/* OTHER for a file that has been examined already. */
static enum language examine(struct dictionary *examined, const char *path)
{
    if (!path || dictionary_get(examined, span_of(path)))
        return OTHER;
    dictionary_add(examined, span_of(path))->value = examined;
    return language_of(path);
}

void note_unseen_locks(struct report *report)
{
    struct dictionary examined = {0};
    bool found[LANGUAGES] = {false};
    EACH_SELECTED (process, report) {
        found[examine(&examined, (*process)->untraced_path)] = true;
        EACH (site, (*process)->sites)
            if (site->module && site->function &&
                strcmp(site->function->name, "pthread_create") == 0)
                found[examine(&examined,
                              site->module->copy ? site->module->copy : site->module->path)] = true;
    }
    dictionary_clear(&examined, NULL);
    for (int language = JAVA; language < LANGUAGES; language++)
        if (found[language])
            note_add(report, "unmeasured", 0, "%s", unseen_locks[language]);
}
