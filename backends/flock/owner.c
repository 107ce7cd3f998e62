/* Who holds a lock. It may be a program that keeps no record, such as flock(1). */
#include "module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

/* 0 if the kernel lists none: it leaves out other pid namespaces and other machines, and some
 * file systems give it another device than they give to stat. */
static long listed_holder(const struct stat *file)
{
    FILE *locks = fopen("/proc/locks", "re");
    if (locks == NULL)
        return 0;
    char id[64];
    snprintf(id, sizeof id, " %02x:%02x:%lu ", major(file->st_dev), minor(file->st_dev),
             (unsigned long)file->st_ino);
    long pid = 0;
    char line[256];
    while (pid <= 0 && fgets(line, sizeof line, locks) != NULL) {
        char *found = strstr(line, id);
        if (found == NULL || strstr(line, ": FLOCK ") == NULL)
            continue;
        *found = '\0';
        pid = strtol(strrchr(line, ' '), NULL, 10);
    }
    fclose(locks);
    return pid > 0 ? pid : 0;
}

static void describe(const char *path, long pid, char *text, size_t size)
{
    record last;
    char prefix[32];
    const int length = snprintf(prefix, sizeof prefix, "pid %ld ", pid);
    if (record_peek(path, &last) && last.held &&
        (pid == 0 || strncmp(last.who, prefix, (size_t)length) == 0))
        snprintf(text, size, "%s", last.who);
    else if (pid != 0)
        snprintf(text, size, "pid %ld, or a child of it", pid);
    else
        snprintf(text, size, "another program");
}

int flock_owner(void *lock, const char *name, char *text, size_t size)
{
    (void)lock;
    text[0] = '\0';
    struct stat file;
    const long pid = lstat(name, &file) == 0 ? listed_holder(&file) : 0;
    if (pid == 0) {
        /* The only other way to know is to try it. */
        lock_file *opened = NULL;
        int code = lock_file_open(&opened, name, false);
        if (opened == NULL)
            return code;
        code = lock_file_lock(opened, 0);
        lock_file_close(opened, false);
        if (code != PLAIT_ETIMEOUT)
            return code;
    }
    describe(name, pid, text, size);
    return PLAIT_OK;
}
