/* Tells when a holder is dead for certain. Whatever cannot be learnt here proves nothing. */
#include "module.h"

#include "common/fd.h"
#include "common/hash.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Fields of /proc/PID/stat. */
enum { FIELD_STATE = 3, FIELD_THREADS = 20, FIELD_START = 22 };
enum { BOOT_ID_SIZE = 36, NSFS_TYPE = 0x6e736673 };

/* Returns the start time, or 0. A leader is a zombie too while its other threads run on. */
static uint64_t read_start(uint64_t pid, bool *ended)
{
    char path[64];
    char text[1024];
    /* Not /proc/PID/stat, which qemu-user makes up for the process that it runs. */
    snprintf(path, sizeof path, "/proc/%ju/task/%ju/stat", (uintmax_t)pid, (uintmax_t)pid);
    const char *at = pl_read_file(path, text, sizeof text) > 0 ? strrchr(text, ')') : NULL;
    bool zombie = false;
    for (int field = FIELD_STATE; at != NULL && (at = strchr(at, ' ')) != NULL; field++) {
        at++;
        if (field == FIELD_STATE)
            zombie = *at == 'Z' || *at == 'X';
        else if (field == FIELD_THREADS)
            *ended = zombie && strtoull(at, NULL, 10) <= 1;
        else if (field == FIELD_START)
            return strtoull(at, NULL, 10);
    }
    return 0;
}

/* 0 unless /proc is of our pid namespace. That of an outer one lists more than one pid for us. */
static uint64_t read_own_start(void)
{
    char text[4096];
    char line[48];
    bool ended = false;
    const pid_t pid = getpid();
    snprintf(line, sizeof line, "\nNSpid:\t%jd\n", (intmax_t)pid);
    pl_read_file("/proc/self/status", text, sizeof text);
    return strstr(text, line) != NULL ? read_start((uint64_t)pid, &ended) : 0;
}

/* The host's name is part of it since machines cloned from a snapshot share a boot id. Plain files
 * that stand in for /proc, as in a chroot, would give every namespace the same number. */
static uint64_t read_domain(const char *host)
{
    char boot[BOOT_ID_SIZE + 1];
    struct statfs kind;
    struct stat pids;
    struct stat times = {0};
    if (pl_read_file("/proc/sys/kernel/random/boot_id", boot, sizeof boot) != BOOT_ID_SIZE ||
        statfs("/proc/self/ns/pid", &kind) != 0 || kind.f_type != NSFS_TYPE ||
        stat("/proc/self/ns/pid", &pids) != 0 ||
        (stat("/proc/self/ns/time", &times) != 0 && errno != ENOENT))
        return 0;
    char text[256];
    const int length = snprintf(text, sizeof text, "%s %ju %ju %.64s", boot, (uintmax_t)pids.st_ino,
                                (uintmax_t)times.st_ino, host);
    return pl_fnv(PL_FNV_BASIS, text, (size_t)length) ^ PL_FNV_BASIS;
}

dir_process dir_process_self(const char *host)
{
    return (dir_process){(uint64_t)getpid(), read_own_start(), read_domain(host)};
}

/* Each source is believed only if it also tells the truth about this process, now: a filter may
 * answer for kill, and /proc or the time namespace may have changed since the lock was opened. */
bool dir_process_is_dead(const dir_process *self, const dir_process *other)
{
    if (self->domain == 0 || other->domain != self->domain || other->pid == 0)
        return false;
    if (kill((pid_t)other->pid, 0) != 0 && errno == ESRCH && kill(getpid(), 0) == 0)
        return true;
    bool ended = false;
    const uint64_t start = self->start != 0 ? read_start(other->pid, &ended) : 0;
    return start != 0 && (ended || (other->start != 0 && start != other->start)) &&
           read_own_start() == self->start;
}
