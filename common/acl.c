#include "common/acl.h"

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/xattr.h>

#define ATTRIBUTE "system.posix_acl_access"
#define MOST_ENTRIES 510

enum { OWNER = 1, NAMED_USER = 2, OWNING_GROUP = 4, NAMED_GROUP = 8 };

/* As the kernel gives it: little-endian, and in the order of the tags. */
typedef struct acl {
    uint32_t version;
    struct acl_entry {
        uint16_t tag;
        uint16_t rights;
        uint32_t id;
    } entries[MOST_ENTRIES + 2];
} acl;

bool pl_acl_share(int fd, const char *parent, const struct stat *parent_status)
{
    acl theirs;
    const size_t each = sizeof *theirs.entries;
    const ssize_t size = getxattr(parent, ATTRIBUTE, &theirs, sizeof theirs - 2 * each);
    if (size <= 0)
        return fgetxattr(fd, ATTRIBUTE, NULL, 0) > 0;

    acl ours = {.version = theirs.version};
    size_t count = 0;
    for (size_t i = 0; i < (size_t)size / each; i++) {
        const struct acl_entry entry = theirs.entries[i];
        ours.entries[count++] = entry;
        if (le16toh(entry.tag) == OWNER) {
            ours.entries[count++] = (struct acl_entry){htole16(NAMED_USER), entry.rights,
                                                       htole32(parent_status->st_uid)};
        } else if (le16toh(entry.tag) == OWNING_GROUP) {
            ours.entries[count - 1].rights = 0; /* it may be another group than the parent's */
            ours.entries[count++] = (struct acl_entry){htole16(NAMED_GROUP), entry.rights,
                                                       htole32(parent_status->st_gid)};
        }
    }
    return fsetxattr(fd, ATTRIBUTE, &ours, sizeof ours.version + count * each, 0) == 0;
}
