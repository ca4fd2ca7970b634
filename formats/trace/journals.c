/* The journals of a run, one for each host. */
#include "common/files.h"
#include "formats/trace/loading.h"
#include "support/dictionary.h"
#include "support/messages.h"

#include <dirent.h>
#include <errno.h>
#include <sys/mman.h>

static const char *host_of(const char *journal_name, struct pool *pool)
{
    struct text host = {0};
    text_add_valid(&host,
                   (struct span){journal_name, strlen(journal_name) - strlen(JOURNAL_SUFFIX)});
    return pool_adopt(pool, text_take(&host));
}

static int load_journal(struct run *run, const char *name)
{
    char *path OWNED = format("%s/%s", run->directory, name);
    uint64_t size;
    int fd = open_raw_file(path, &size);
    void *contents = fd < 0 || size == 0 ? NULL : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    int error = contents == MAP_FAILED ? errno : fd < 0 ? -fd : 0;
    file_close(fd);
    if (error) {
        run_add_damage(run, "%s: %s", path, strerror(error));
        return 0;
    }
    int result = journal_parse(run, host_of(name, &run->pool), path,
                               (struct bytes){contents ? contents : (void *)"", size});
    if (contents)
        munmap(contents, size);
    return result;
}

static int is_journal(const struct dirent *file)
{
    return span_matches_any(span_of(file->d_name), "*" JOURNAL_SUFFIX);
}

/* An entry with no reason takes back the others of its name, whichever host wrote them. */
static void settle_unmeasured(struct run *run)
{
    struct dictionary found = {0};
    size_t kept = 0;
    EACH (entry, run->unmeasured)
        if (!entry->reason)
            dictionary_index(&found, span_of(entry->event));
    EACH (entry, run->unmeasured)
        if (dictionary_find(&found, span_of(entry->event)) == found.count)
            run->unmeasured.items[kept++] = *entry;
    run->unmeasured.count = kept;
    dictionary_clear(&found, NULL);
}

int journals_load(struct run *run)
{
    struct dirent **files;
    int count = scandir(run->directory, &files, is_journal, alphasort), result = 0;
    if (count < 0)
        return fail("cannot read %s: %s", run->directory, strerror(errno));
    for (int i = 0; i < count; i++) {
        if (result == 0)
            result = load_journal(run, files[i]->d_name);
        free(files[i]);
    }
    free(files);
    settle_unmeasured(run);
    return result;
}

int journal_load_own(struct run *run)
{
    char host[HOST_NAME_SIZE];
    host_name(host);
    char *name OWNED = format("%s" JOURNAL_SUFFIX, host);
    return load_journal(run, name);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const char *const *run_hosts(const char *directory, struct pool *pool)
{
    VECTOR(const char *) hosts = {0};
    DIR *listing = opendir(directory);
    for (struct dirent *file; listing && (file = readdir(listing));)
        if (is_journal(file))
            *PUSH(hosts) = host_of(file->d_name, pool);
    if (listing)
        closedir(listing);
    SORT(hosts, compare_names);
    *PUSH(hosts) = NULL;
    return pool_adopt(pool, hosts.items);
}
