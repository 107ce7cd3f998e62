#include "config.h"

#include "support.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef HAVE_OPENMP
#define TEAMS "serial", "pthreads", "openmp"
#else
#define TEAMS "serial", "pthreads"
#endif

const char *const test_srcdir = TOP_SRCDIR;
const char *const test_builddir = TOP_BUILDDIR;
const char *const test_backends[] = {TEAMS, "fork", NULL};
const char *const test_teams[] = {TEAMS, NULL};

static _Noreturn void give_up(const char *what)
{
    perror(what);
    abort();
}

bool test_push(const char *format, ...)
{
    char settings[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(settings, sizeof settings, format, arguments);
    va_end(arguments);
    if (plait_push(settings) != PLAIT_OK)
        give_up(plait_last_error()->message);
    return true;
}

void *test_shared(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        give_up("mmap");
    return memory;
}

void test_signal(atomic_uint *counter)
{
    atomic_fetch_add(counter, 1);
    syscall(SYS_futex, counter, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

bool test_await(atomic_uint *counter, unsigned target)
{
    const time_t deadline = time(NULL) + 60;
    for (unsigned seen = atomic_load(counter); seen < target; seen = atomic_load(counter)) {
        if (time(NULL) > deadline)
            return false;
        syscall(SYS_futex, counter, FUTEX_WAIT, seen, &(struct timespec){.tv_sec = 1}, NULL, 0);
    }
    return true;
}

typedef struct directory {
    pid_t owner;
    char path[32];
} directory;

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    remove(path);
    return 0;
}

static void remove_directory(int status, void *argument)
{
    (void)status;
    directory *made = argument;
    if (made->owner == getpid())
        nftw(made->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(made);
}

const char *test_directory(void)
{
    directory *made = malloc(sizeof *made);
    if (made == NULL)
        give_up("malloc");
    /* Short, since the path of a Unix socket in it must fit in 108 bytes. */
    *made = (directory){getpid(), "/tmp/plait-test-XXXXXX"};
    if (mkdtemp(made->path) == NULL || on_exit(remove_directory, made) != 0)
        give_up("mkdtemp");
    return made->path;
}

static size_t count_entries(const char *path)
{
    DIR *entries = opendir(path);
    if (entries == NULL)
        give_up(path);
    size_t count = 0;
    for (const struct dirent *entry = readdir(entries); entry != NULL; entry = readdir(entries))
        count += entry->d_name[0] != '.';
    closedir(entries);
    return count;
}

size_t test_thread_count(void)
{
    return count_entries("/proc/self/task");
}

size_t test_fd_count(void)
{
    return count_entries("/proc/self/fd") - 1;
}
