/* Tells when a holder is dead for certain. Whatever cannot be learnt here proves nothing. */
#include "module.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

/* Fields of /proc/PID/stat. */
enum { FIELD_STATE = 3, FIELD_THREADS = 20, FIELD_START = 22 };

/* FNV-1a, with its offset basis folded in so that a hash can start from 0. */
uint64_t dir_hash(uint64_t hash, const void *bytes, size_t size)
{
    const uint64_t basis = 0xcbf29ce484222325U;
    hash ^= basis;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
    return hash ^ basis;
}

uint64_t dir_nonce(void)
{
    static _Atomic uint64_t drawn;
    uint64_t nonce = 0;
    if (getrandom(&nonce, sizeof nonce, GRND_NONBLOCK) == sizeof nonce)
        return nonce;
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    const uint64_t parts[] = {(uint64_t)now.tv_sec, (uint64_t)now.tv_nsec, (uint64_t)getpid(),
                              (uintptr_t)&now, drawn++};
    return dir_hash(0, parts, sizeof parts);
}

static bool read_text(const char *path, char *text, size_t size)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const ssize_t got = read(fd, text, size - 1);
    close(fd);
    text[got > 0 ? got : 0] = '\0';
    return got > 0;
}

/* Returns the start time, or 0. A leader is a zombie too while its other threads run on. */
static uint64_t read_start(uint64_t pid, bool *ended)
{
    char path[48];
    char text[1024];
    snprintf(path, sizeof path, "/proc/%ju/stat", (uintmax_t)pid);
    const char *at = read_text(path, text, sizeof text) ? strrchr(text, ')') : NULL;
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

/* A /proc that was mounted in an outer pid namespace lists more than one pid for us. */
static bool proc_is_ours(void)
{
    char text[4096];
    char line[48];
    snprintf(line, sizeof line, "\nNSpid:\t%jd\n", (intmax_t)getpid());
    return read_text("/proc/self/status", text, sizeof text) && strstr(text, line) != NULL;
}

/* The host's name is part of it since machines cloned from a snapshot share a boot id. */
static uint64_t read_domain(const char *host)
{
    char boot[64];
    struct stat pids;
    struct stat times = {0};
    if (!read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot) ||
        stat("/proc/self/ns/pid", &pids) != 0 ||
        (stat("/proc/self/ns/time", &times) != 0 && errno != ENOENT))
        return 0;
    char text[256];
    const int length = snprintf(text, sizeof text, "%.36s %ju %ju %.64s", boot,
                                (uintmax_t)pids.st_ino, (uintmax_t)times.st_ino, host);
    return dir_hash(0, text, (size_t)length);
}

dir_process dir_process_self(const char *host)
{
    bool ended = false;
    const uint64_t pid = (uint64_t)getpid();
    return (dir_process){pid, proc_is_ours() ? read_start(pid, &ended) : 0, read_domain(host)};
}

bool dir_process_is_dead(const dir_process *self, const dir_process *other)
{
    if (self->domain == 0 || other->domain != self->domain || other->pid == 0)
        return false;
    if (kill((pid_t)other->pid, 0) != 0 && errno == ESRCH)
        return true;
    bool ended = false;
    const uint64_t start = self->start != 0 ? read_start(other->pid, &ended) : 0;
    return start != 0 && (ended || (other->start != 0 && start != other->start));
}
