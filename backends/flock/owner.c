/* Who holds a lock. It may be a program that keeps no record, such as flock(1). */
#include "module.h"

#include "common/buffer.h"
#include "common/fd.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

/* Adds a long for each holder whose line has `mode`. The kernel leaves out other pid namespaces and
 * other machines, and some file systems give it another device than they give to stat. */
static void list_holders(const char *path, const char *mode, pl_buffer *pids)
{
    struct stat file;
    FILE *locks = lstat(path, &file) == 0 ? fopen("/proc/locks", "re") : NULL;
    if (locks == NULL)
        return;
    char id[64];
    snprintf(id, sizeof id, " %02x:%02x:%lu ", major(file.st_dev), minor(file.st_dev),
             (unsigned long)file.st_ino);
    char line[256];
    while (fgets(line, sizeof line, locks) != NULL) {
        char *found = strstr(line, id);
        if (found == NULL || strstr(line, ": FLOCK ") == NULL || strstr(line, mode) == NULL)
            continue;
        *found = '\0';
        const long pid = strtol(strrchr(line, ' '), NULL, 10);
        if (pid > 0)
            pl_buffer_add(pids, &pid, sizeof pid);
    }
    fclose(locks);
}

static long pid_at(const pl_buffer *pids, size_t offset)
{
    long pid = 0;
    if (offset + sizeof pid <= pids->size)
        memcpy(&pid, (const char *)pids->data + offset, sizeof pid);
    return pid;
}

typedef struct listing {
    pl_buffer pids; /* that the kernel lists, and that are not described yet */
    plait_lock_reader_fn *each;
    void *context;
} listing;

static void describe_reader(long pid, void *context)
{
    listing *self = context;
    char who[PLAIT_LOCK_TEXT_MAX];
    snprintf(who, sizeof who, "pid %ld", pid);
    size_t at = 0;
    while (at < self->pids.size && pid_at(&self->pids, at) != pid)
        at += sizeof pid;
    /* Otherwise the number may be that of another machine or namespace. */
    if (at < self->pids.size) {
        memset((char *)self->pids.data + at, 0, sizeof pid);
        char path[48];
        char name[32];
        struct utsname system;
        snprintf(path, sizeof path, "/proc/%ld/comm", pid);
        if (pl_read_file(path, name, sizeof name) > 0 && uname(&system) == 0)
            snprintf(who, sizeof who, "pid %ld (%.*s) on %.64s", pid, (int)strcspn(name, "\n"),
                     name, system.nodename);
    }
    self->each(who, self->context);
}

int flock_readers(void *lock, const char *name, plait_lock_reader_fn *each, void *context)
{
    (void)lock;
    listing self = {.each = each, .context = context};
    list_holders(name, " READ ", &self.pids);
    readers_list(name, describe_reader, &self);
    for (size_t at = 0; at < self.pids.size; at += sizeof(long)) {
        char who[PLAIT_LOCK_TEXT_MAX];
        snprintf(who, sizeof who, "pid %ld, or a child of it", pid_at(&self.pids, at));
        if (pid_at(&self.pids, at) != 0)
            each(who, context);
    }
    const bool failed = self.pids.failed;
    pl_buffer_free(&self.pids);
    return failed ? flock_host->fail(PLAIT_ENOMEM, "out of memory for %s", name) : PLAIT_OK;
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
    pl_buffer pids = {0};
    list_holders(name, "", &pids);
    const long pid = pid_at(&pids, 0);
    pl_buffer_free(&pids);
    if (pid == 0) {
        /* The only other way to know is to try it. */
        lock_file *opened = NULL;
        int code = lock_file_open(&opened, name, false);
        if (opened == NULL)
            return code;
        code = lock_file_lock(opened, false, 0);
        lock_file_close(opened, false);
        if (code != PLAIT_ETIMEOUT)
            return code;
    }
    describe(name, pid, text, size);
    return PLAIT_OK;
}
