#include "launcher/hosts/contacts.h"

#include "common/files.h"
#include "common/hash.h"
#include "launcher/hosts/channel.h"
#include "support/directories.h"
#include "support/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define SUFFIX "-contacts"
#define TRANSPORT_AT 5

/* What the names of a run's contacts start with. */
static char *prefix_of(const char *run)
{
    struct control control = {0};
    char host[HOST_NAME_SIZE];
    host_name(host);
    run_read_control(run, &control);
    return format("%s-%016llx-", host, (unsigned long long)control.created_ns);
}

/* NULL after a message. */
static char *path_of(const char *run, const struct contact *contact)
{
    char *directory OWNED = private_directory(SUFFIX, 0700), *prefix OWNED = prefix_of(run);
    uint64_t hash = 0;
    EACH (word, contact->transport)
        hash = hash * 31 + hash_text(*word);
    return directory ? format("%s/%s%016llx", directory, prefix, (unsigned long long)hash) : NULL;
}

struct contact contact_new(const char *name, name_list transport, struct pool *pool)
{
    char *here = getcwd(NULL, 0);
    const char *agent = getenv("SSH_AUTH_SOCK");
    return (struct contact){.name = name,
                            .program = "",
                            .directory = "",
                            .working_directory = here ? pool_adopt(pool, here) : "/",
                            .agent_socket = agent ? agent : "",
                            .transport = transport};
}

int contact_lock(const char *run, const struct contact *contact, bool wait)
{
    char *path OWNED = path_of(run, contact);
    for (struct stat status; path;) {
        int fd = file_open_private(path, O_RDWR | O_CREAT);
        if (fd < 0 || (flock(fd, LOCK_EX | (wait ? 0 : LOCK_NB)) != 0 && errno == EWOULDBLOCK)) {
            file_close(fd);
            break;
        }
        /* The holder may have removed the file that this process waited for. */
        if (file_status(fd, &status) != 0 || status.st_nlink > 0)
            return fd;
        file_close(fd);
    }
    return -1;
}

static bool read_contact(const char *path, struct contact *contact, struct pool *pool)
{
    struct channel file = {.in = fopen(path, "re")};
    bool found = file.in && channel_receive(&file) && file.words.count > TRANSPORT_AT;
    if (found) {
        const char **words = pool_adopt(pool, file.words.items);
        pool_adopt(pool, file.line);
        *contact = (struct contact){
            words[0], words[1],
            words[2], words[3],
            words[4], .transport = {words + TRANSPORT_AT, file.words.count - TRANSPORT_AT, 0}};
        file = (struct channel){.in = file.in};
    }
    channel_close(&file);
    return found;
}

static bool have_same_transport(const struct contact *a, const struct contact *b)
{
    bool same = a->transport.count == b->transport.count;
    for (size_t i = 0; same && i < a->transport.count; i++)
        same = strcmp(a->transport.items[i], b->transport.items[i]) == 0;
    return same;
}

/* The file is named by a hash of the transport, so the transport itself is compared. */
bool contact_load(const char *run, struct contact *contact, struct pool *pool)
{
    char *path OWNED = path_of(run, contact);
    struct contact stored;
    if (!path || !read_contact(path, &stored, pool) || !have_same_transport(&stored, contact))
        return false;
    *contact = stored;
    return true;
}

int contact_store(const char *run, const struct contact *contact)
{
    char *path OWNED = path_of(run, contact);
    struct channel file = {.out = path ? fopen(path, "we") : NULL};
    if (!file.out)
        return -errno;
    struct text line = line_of(contact->name);
    line_add(&line, contact->program);
    line_add(&line, contact->directory);
    line_add(&line, contact->working_directory);
    line_add(&line, contact->agent_socket);
    EACH (word, contact->transport)
        line_add(&line, *word);
    channel_send(&file, &line);
    int error = ferror(file.out) ? -errno : check_writes(fileno(file.out));
    channel_close(&file);
    return error;
}

void contact_forget(const char *run, const struct contact *contact)
{
    char *path OWNED = path_of(run, contact);
    if (path)
        unlink(path);
}

contact_list contacts_of(const char *run, struct pool *pool)
{
    contact_list contacts = {0};
    char *expected OWNED = format("%s/calltap-%u" SUFFIX, temporary_directory(), geteuid());
    /* Most users never reach another host, and get no directory for it. */
    char *directory OWNED = access(expected, F_OK) == 0 ? private_directory(SUFFIX, 0700) : NULL;
    char *prefix OWNED = prefix_of(run);
    DIR *listing = directory ? opendir(directory) : NULL;
    for (struct dirent *file; listing && (file = readdir(listing));) {
        char *path OWNED = format("%s/%s", directory, file->d_name);
        struct contact contact;
        if (strncmp(file->d_name, prefix, strlen(prefix)) == 0 &&
            read_contact(path, &contact, pool))
            *PUSH(contacts) = contact;
    }
    if (listing)
        closedir(listing);
    return contacts;
}
