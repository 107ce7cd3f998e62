#include "keeper/pipes.h"

#include "base/error.h"
#include "common/buffer.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/futex.h"
#include "common/thread.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_PAUSE 0.004
#define LONGEST_PAUSE 0.1

typedef struct held_pipe {
    int fd;
    dev_t device;
    ino_t inode;
} held_pipe;

static struct {
    pl_buffer list;
    pid_t program;
    pid_t forker;
} held;

static bool is_pipe(int fd, int own, struct stat *info)
{
    return fd > STDERR_FILENO && fd != own && fstat(fd, info) == 0 &&
           (S_ISFIFO(info->st_mode) || S_ISSOCK(info->st_mode));
}

/* The number stays taken, so that using it is an error and never reaches another file. */
static bool give_up(int fd)
{
    int dead = open("/", O_PATH | O_CLOEXEC);
    const bool done = dead >= 0 && dup3(dead, fd, O_CLOEXEC) >= 0;
    pl_close(&dead);
    return done;
}

static void give_up_if_pipe(int fd, int own, void *context)
{
    (void)context;
    struct stat info;
    if (is_pipe(fd, own, &info))
        give_up(fd);
}

void pl_pipes_give_up(void)
{
    pl_each_descriptor(give_up_if_pipe, NULL);
}

static void list_if_pipe(int fd, int own, void *context)
{
    (void)context;
    struct stat info;
    if (is_pipe(fd, own, &info))
        pl_buffer_add(&held.list, &(held_pipe){fd, info.st_dev, info.st_ino}, sizeof(held_pipe));
}

static bool is_same(const held_pipe *pipe, const struct stat *info)
{
    return info->st_dev == pipe->device && info->st_ino == pipe->inode;
}

/* Returns whether it is still to be followed. */
static bool follow_one(const held_pipe *pipe, const char *directory)
{
    char path[96];
    snprintf(path, sizeof path, "%s/%d", directory, pipe->fd);
    struct stat info;
    if (stat(path, &info) == 0 ? is_same(pipe, &info) : errno != ENOENT)
        return true;
    return fstat(pipe->fd, &info) == 0 && is_same(pipe, &info) && !give_up(pipe->fd);
}

/* A /proc of another pid namespace would show some other process. */
static bool is_proc_ours(void)
{
    char pid[16] = "";
    return readlink("/proc/self", pid, sizeof pid - 1) > 0 && strtol(pid, NULL, 10) == getpid();
}

/* On a thread, since the item itself may be what waits, and a signal would cut its sleeps short. */
static void *follow(void *unused)
{
    held_pipe *const pipes = (held_pipe *)(void *)held.list.data;
    size_t count = held.list.size / sizeof *pipes;
    /* Read the forking thread's descriptors: /proc lists none for a main thread that has ended. */
    char directory[64];
    snprintf(directory, sizeof directory, "/proc/%d/task/%d/fd", (int)held.program,
             (int)held.forker);
    double pause = FIRST_PAUSE;
    while (count > 0) {
        pl_sleep(pause);
        pause = pl_sooner(2 * pause, LONGEST_PAUSE);
        if (!is_proc_ours() || access(directory, R_OK) != 0)
            break;
        for (size_t i = count; i-- > 0;)
            if (!follow_one(&pipes[i], directory))
                pipes[i] = pipes[--count];
    }
    return unused;
}

/* ThreadSanitizer ends a forked child that starts a thread. */
extern void __tsan_init(void) __attribute__((weak, visibility("default")));

int pl_pipes_follow(pid_t program, pid_t forker)
{
    held.list = (pl_buffer){0};
    held.program = program;
    held.forker = forker;
    pl_each_descriptor(list_if_pipe, NULL);
    if (held.list.failed)
        return pl_fail_memory();
    if (held.list.size == 0 || __tsan_init != NULL)
        return PLAIT_OK;
    /* On a stack of ours, since the C library might give it one that holds the job's data. Where no
     * thread can be had, the job is still better run than refused. */
    static _Alignas(4096) char stack[256 << 10];
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (pthread_attr_setstack(&attributes, stack, sizeof stack) == 0)
        pthread_create(&thread, &attributes, follow, NULL);
    pthread_attr_destroy(&attributes);
    return PLAIT_OK;
}
