/* Directories that users share through a POSIX access control list. */
#ifndef PL_ACL_H
#define PL_ACL_H

#include <stdbool.h>
#include <sys/stat.h>

/* Opens a new file or directory to those whom the list of its `parent` names, and to that one's
 * owner and group. True if it has a list afterwards, which the group bits of its mode then limit.
 */
bool pl_acl_share(int fd, const char *parent, const struct stat *parent_status);

#endif
