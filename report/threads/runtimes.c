/* The languages whose locks pass pthread by, known by the code that starts their threads. */
#include "common/files.h"
#include "common/hash.h"
#include "report/threads/locks.h"

#include <fcntl.h>
#include <gelf.h>

enum language { OTHER, JAVA, GO, RUST, LANGUAGES };

static const char *const unseen_locks[LANGUAGES] = {
    [JAVA] =
        "Java's synchronized and java.util.concurrent locks (the locks shown are the JVM's own)",
    [GO] = "Go's sync locks and channels (they do not use pthread)",
    [RUST] = "Rust's Mutex, RwLock and Condvar (they do not use pthread)",
};

/* Rust's library reads this variable when it starts a thread, and a stripped file still has it. */
#define RUST_MARK "RUST_MIN_STACK"

static enum language language_of_section(Elf *elf, Elf_Scn *section)
{
    GElf_Shdr header;
    size_t names;
    const char *name = gelf_getshdr(section, &header) && elf_getshdrstrndx(elf, &names) == 0
                           ? elf_strptr(elf, names, header.sh_name)
                           : NULL;
    if (span_matches_any(span_of(name), ".go.buildinfo,.gopclntab"))
        return GO;
    const Elf_Data *data = span_is(span_of(name), ".rodata") ? elf_rawdata(section, NULL) : NULL;
    return data && data->d_buf && memmem(data->d_buf, data->d_size, RUST_MARK, strlen(RUST_MARK))
               ? RUST
               : OTHER;
}

static enum language language_of(const char *path)
{
    if (span_is(span_base_name(span_of(path)), "libjvm.so"))
        return JAVA;
    int fd = file_open(path, O_RDONLY);
    if (fd < 0)
        return OTHER;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    enum language language = OTHER;
    for (Elf_Scn *section = NULL; !language && (section = elf_nextscn(elf, section));)
        language = language_of_section(elf, section);
    elf_end(elf);
    file_close(fd);
    return language;
}

/* OTHER for a file that has been examined already. */
static enum language examine(struct map *examined, const char *path)
{
    uint64_t key = path ? hash_text(path) : 0;
    if (!path || map_get(examined, key))
        return OTHER;
    map_set(examined, key, examined);
    return language_of(path);
}

void note_unseen_locks(struct report *report)
{
    struct map examined = {0};
    bool found[LANGUAGES] = {false};
    EACH_SELECTED (process, report) {
        found[examine(&examined, (*process)->untraced_path)] = true;
        EACH (site, (*process)->sites)
            if (site->module && site->function &&
                strcmp(site->function->name, "pthread_create") == 0)
                found[examine(&examined, site->module->path)] = true;
    }
    map_clear(&examined, NULL);
    for (int language = JAVA; language < LANGUAGES; language++)
        if (found[language])
            note_add(report, "unmeasured", 0, "%s", unseen_locks[language]);
}
