/*
 * Taking turns with no file lock, which NFS and Lustre may not give. A claim is a symbolic link
 * that names its holder: of those who try to make it, on any host, the file system lets one
 * succeed.
 */
#ifndef CALLTAP_SUPPORT_CLAIM_H
#define CALLTAP_SUPPORT_CLAIM_H

/*
 * 0 once it is this process's, -EEXIST while it is another's, or another negative errno where no
 * link can be made. A claim whose holder has died is taken over.
 */
int claim_try(const char *path);

/* Returns once the present holder has let go, or has had it for longer than any living one would.
 */
void claim_await(const char *path);

/* Does both until it is this process's, or no link can be made. */
int claim_take(const char *path);

/* Does nothing unless it is this process's. */
void claim_release(const char *path);

#endif
