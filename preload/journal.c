/* Appending to the host's journal, which all its processes share. */
#include "common/hash.h"
#include "preload/runtime.h"
#include "preload/unseen.h"

#include <unistd.h>

struct journal_subject journal_self(void)
{
    return (struct journal_subject){(uint64_t)getpid(), process.birth.pid_namespace,
                                    clock_anchor()};
}

bool journal_write(struct entry *entry)
{
    size_t size = journal_end(entry);
    struct open_file file = descriptor_open(FILE_JOURNAL);
    bool written = file.fd >= 0 && file_append(file.fd, file.size, entry->at - size, size) == 0;
    descriptor_close(file);
    if (!written)
        __atomic_fetch_add(&runtime.control->unwritten_entries, 1, __ATOMIC_RELAXED);
    return written;
}

struct remark {
    enum entry_kind kind;
    const char *text, *detail;
    uint64_t number;
};

static void write_in_section(void *context)
{
    const struct remark *remark = context;
    uint8_t memory[JOURNAL_ENTRY_SIZE];
    struct entry entry;
    struct journal_subject self = journal_self();
    journal_begin(&entry, memory, sizeof memory, remark->kind, &self);
    entry_text(&entry, remark->text);
    if (remark->detail) {
        entry_number(&entry, remark->number);
        entry_text(&entry, remark->detail);
    }
    journal_write(&entry);
}

static void write_remark(enum entry_kind kind, const char *text, uint64_t number,
                         const char *detail)
{
    calltap_section(write_in_section, &(struct remark){kind, text, detail, number});
}

void calltap_note(const char *text)
{
    if (runtime.configured)
        write_remark(JOURNAL_NOTE, text, 0, NULL);
}

void calltap_unseen(uint32_t categories, const char *reason)
{
    if (process_start())
        write_remark(JOURNAL_UNSEEN, reason, categories, "");
}

void calltap_unmeasured(const char *event, bool requested, const char *reason)
{
    /* Three bits for each name, so that a new name hardly ever passes for a reported one. */
    uint64_t hash = hash_text(event);
    uint64_t bits = 1ULL << (hash & 63) | 1ULL << (hash >> 6 & 63) | 1ULL << (hash >> 12 & 63);
    if ((runtime.control->unmeasured & bits) == bits)
        return;
    __atomic_fetch_or(&runtime.control->unmeasured, bits, __ATOMIC_RELAXED);
    write_remark(JOURNAL_UNMEASURED, event, requested, reason);
}

void calltap_sought(unsigned number, const char *name, bool found)
{
    uint8_t *bits = &runtime.control->sought[found][number / 8], bit = 1U << number % 8;
    if (!(*bits & bit) && !(__atomic_fetch_or(bits, bit, __ATOMIC_RELAXED) & bit))
        write_remark(JOURNAL_UNMEASURED, name, true,
                     found ? ""
                           : "never found: --call sees only what a program takes from a shared "
                             "library; `nm -D PROGRAM` lists those names");
}
