/* What flock(2) is worth on each file system. See its own page, nfs(5) and mount.cifs(8). */
#include "module.h"

#include <mntent.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>

typedef struct file_system {
    uint32_t magic;
    mount_kind kind;
    /* Mount options with which one mount knows nothing of another's locks; "" if that is always
     * to be feared. */
    const char *local_with[2];
} file_system;

static const file_system file_systems[] = {
    {0x6969, MOUNT_NFS, {"local_lock=flock", "local_lock=all"}}, /* "nolock" shows as the latter */
    {0xff534d42, MOUNT_SMB, {"nobrl"}},
    {0xfe534d42, MOUNT_SMB, {"nobrl"}},
    {0x0bd00bd0, MOUNT_PLAIN, {"localflock"}}, /* Lustre */
    {0x65735546, MOUNT_PLAIN, {""}},           /* FUSE, which does not tell if it passes locks on */
    {0x01021997, MOUNT_PLAIN, {""}},           /* 9p */
    {0x786f4256, MOUNT_PLAIN, {""}},           /* VirtualBox */
};

static bool holds(const char *directory, const char *path)
{
    const size_t length = strcmp(directory, "/") != 0 ? strlen(directory) : 0;
    return strncmp(directory, path, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

static void describe_if_local(const file_system *known, const struct mntent *mount, char *text,
                              size_t size)
{
    text[0] = '\0';
    /* A disk, or a container's layers, have one mount. */
    if (strcmp(mount->mnt_type, "fuseblk") == 0 || strstr(mount->mnt_type, "overlayfs") != NULL)
        return;
    for (size_t i = 0; i < 2 && known->local_with[i] != NULL; i++) {
        const char *option = known->local_with[i];
        if (option[0] == '\0' || hasmntopt(mount, option) != NULL)
            snprintf(text, size, "%s%s%s", mount->mnt_type, option[0] != '\0' ? " with " : "",
                     option);
    }
}

static void warn_if_local(const file_system *known, const char *path)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (table == NULL)
        return;
    char what[96] = "";
    char line[2 * PLAIT_LOCK_NAME_MAX];
    size_t longest = 0;
    for (struct mntent mount; getmntent_r(table, &mount, line, sizeof line) != NULL;)
        if (holds(mount.mnt_dir, path) && strlen(mount.mnt_dir) >= longest) {
            longest = strlen(mount.mnt_dir);
            describe_if_local(known, &mount, what, sizeof what);
        }
    endmntent(table);
    if (what[0] != '\0')
        flock_host->log(PLAIT_LOG_WARNING,
                        "%s is on %s, where flock may exclude only those who use this same mount; "
                        "to exclude others too, have every program that shares it set "
                        "lock.host=dir",
                        path, what);
}

mount_kind mount_examine(int fd, const char *path, dev_t device)
{
    static _Atomic uint64_t last_examined;
    struct statfs status;
    if (fstatfs(fd, &status) != 0)
        return MOUNT_PLAIN;
    for (size_t i = 0; i < sizeof file_systems / sizeof *file_systems; i++)
        if (file_systems[i].magic == (uint32_t)status.f_type) {
            if (atomic_exchange(&last_examined, device) != device)
                warn_if_local(&file_systems[i], path);
            return file_systems[i].kind;
        }
    return MOUNT_PLAIN;
}
