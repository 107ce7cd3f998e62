#include "common/process.h"

#include "common/clock.h"
#include "common/fd.h"
#include "common/hash.h"
#include "common/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

int pl_alarm_new(int signal)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal};
    event.sigev_notify_thread_id = pl_thread_id();
    int alarm = -1;
    return syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &alarm) == 0 ? alarm : -1;
}

int pl_alarm_new_realtime(int *signal)
{
    /* valgrind keeps the last signal for itself, and qemu has none to stand for the last few. */
    for (*signal = SIGRTMAX - 1;; --*signal) {
        const int alarm = pl_alarm_new(*signal);
        if (alarm >= 0 || errno != EINVAL || *signal == SIGRTMIN)
            return alarm;
    }
}

bool pl_alarm_set(int alarm, double seconds)
{
    struct itimerspec when = {.it_value = pl_timespec(seconds)};
    if (seconds > 0 && when.it_value.tv_nsec == 0)
        when.it_value.tv_nsec = 1;
    return syscall(SYS_timer_settime, alarm, 0, &when, NULL) == 0;
}

void pl_with_sound_frame(const siginfo_t *info, void *context, void (*body)(void))
{
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    const mcontext_t saved = *machine;
    if (info->si_signo == SIGSEGV && info->si_code > 0) {
#if defined(__x86_64__)
        if (machine->gregs[REG_RIP] == (greg_t)info->si_addr) {
            machine->gregs[REG_RIP] = *(const greg_t *)machine->gregs[REG_RSP] - 1;
            machine->gregs[REG_RSP] += 8;
        }
#elif defined(__aarch64__)
        if (machine->pc == (uintptr_t)info->si_addr)
            machine->pc = machine->regs[30] - 4;
#endif
    }
    body();
    *machine = saved;
}

/* Without snprintf, which is not signal-safe. */
static bool read_process_file(pid_t pid, const char *name, char *text, size_t size)
{
    char digits[16] = "";
    char *first = digits + sizeof digits - 1;
    for (; pid > 0; pid /= 10)
        *--first = (char)('0' + pid % 10);
    char path[48];
    stpcpy(stpcpy(stpcpy(stpcpy(path, "/proc/"), first), "/"), name);
    return pl_read_file(path, text, size) > 0;
}

char pl_process_state(pid_t pid)
{
    char text[128];
    const char *name_end =
        read_process_file(pid, "stat", text, sizeof text) ? strrchr(text, ')') : NULL;
    if (name_end == NULL || name_end[1] != ' ')
        return '\0';
    return name_end[2];
}

static uint64_t hex_after(const char *text, const char *label)
{
    static const char digits[] = "0123456789abcdef";
    const char *at = strstr(text, label);
    if (at == NULL)
        return 0;
    uint64_t bits = 0;
    at += strlen(label);
    for (const char *digit; *at != '\0' && (digit = strchr(digits, *at)) != NULL; at++)
        bits = bits << 4 | (uint64_t)(digit - digits);
    return bits;
}

uint64_t pl_signals_taken_by(pid_t pid)
{
    char text[8192];
    if (!read_process_file(pid, "status", text, sizeof text))
        return 0;
    return hex_after(text, "\nSigBlk:\t") | hex_after(text, "\nSigIgn:\t") |
           hex_after(text, "\nSigCgt:\t");
}

/* Opening a thread's status costs as much as reading it, so the latest stays open. */
static struct {
    atomic_uint holder; /* a generation, so that a fork leaves it free */
    unsigned generation;
    uint64_t openings;
    int fd; /* none unless it is positive */
    dev_t device;
    ino_t inode;
} kept;

/* Which of them was this thread's. A pthread_t is reused while its last owner is still in /proc. */
static PL_THREAD_LOCAL uint64_t own_opening;

static int open_status(void)
{
    return pl_fd_lift(open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC));
}

/* Negative if it cannot be read that way. */
static ssize_t read_kept_status(unsigned generation, char *text, size_t size)
{
    struct stat info;
    /* The program may have closed it, and opened something else under its number. */
    const bool found = kept.fd > 0 && fstat(kept.fd, &info) == 0;
    if (kept.fd > 0 && !found && errno != EBADF)
        return -1;
    if (found && info.st_dev == kept.device && info.st_ino == kept.inode) {
        const bool ours = kept.generation == generation && kept.openings == own_opening;
        const ssize_t length = ours ? pread(kept.fd, text, size, 0) : -1;
        if (length > 0)
            return length;
        close(kept.fd);
    }
    kept.fd = open_status();
    if (kept.fd < 0 || fstat(kept.fd, &info) != 0) {
        pl_close(&kept.fd);
        return -1;
    }
    kept.generation = generation;
    own_opening = ++kept.openings;
    kept.device = info.st_dev;
    kept.inode = info.st_ino;
    return pread(kept.fd, text, size, 0);
}

static ssize_t read_status(unsigned generation, char *text, size_t size)
{
    ssize_t length = -1;
    if (atomic_exchange(&kept.holder, generation) != generation) {
        length = read_kept_status(generation, text, size);
        atomic_store(&kept.holder, 0);
    }
    int fd = length <= 0 ? open_status() : -1;
    if (fd >= 0)
        length = read(fd, text, size);
    pl_close(&fd);
    return length;
}

void pl_process_habits_now(pl_process_habits *habits, unsigned generation)
{
    char text[8192];
    const ssize_t size = read_status(generation, text, sizeof text - 1);
    if (size <= 0)
        return;
    text[size] = '\0';
    static const char *const labels[] = {
        "\nUid:", "\nGid:", "\nGroups:", "\nNSpgid:", "\nCpus_allowed:"};
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++) {
        const char *line = strstr(text, labels[i]);
        if (line != NULL)
            habits->digest = pl_hash(habits->digest, line, strcspn(line + 1, "\n") + 1);
    }
    habits->ignored = hex_after(text, "\nSigIgn:\t");
    /* The C library's own signals are ignored after posix_spawn, until the first thread starts. */
    for (int signal = SIGSYS + 1; signal < SIGRTMIN; signal++)
        habits->ignored &= ~pl_signal_bit(signal);
    habits->caught = hex_after(text, "\nSigCgt:\t");
    const char *mask = strstr(text, "\nUmask:\t");
    if (mask != NULL)
        habits->umask = strtoul(strchr(mask, '\t'), NULL, 8);
}

void pl_if_unwritten(FILE *stream, void (*visit)(FILE *stream))
{
    if (ftrylockfile(stream) != 0)
        return;
    if (__fwriting(stream) != 0 && __fpending(stream) > 0)
        visit(stream);
    funlockfile(stream);
}

void pl_flush_locked(FILE *stream)
{
    fflush_unlocked(stream);
}
