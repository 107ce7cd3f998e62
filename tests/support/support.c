#include "config.h"

#include "support/children.h"
#include "support/support.h"

#include <dirent.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

bool test_push(const char *format, ...)
{
    char settings[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(settings, sizeof settings, format, arguments);
    va_end(arguments);
    CHECK(plait_push(settings) == PLAIT_OK);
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
    CHECK(made != NULL);
    /* Short, since the path of a Unix socket in it must fit in 108 bytes. */
    *made = (directory){getpid(), "/tmp/plait-test-XXXXXX"};
    CHECK(mkdtemp(made->path) != NULL && on_exit(remove_directory, made) == 0);
    return made->path;
}

static size_t count_entries(const char *path)
{
    DIR *entries = opendir(path);
    CHECK(entries != NULL);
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

const char *test_released(void)
{
    static const char *const build[] = {"bash", TOP_SRCDIR "/tests/support/build-released.sh",
                                        TOP_BUILDDIR, NULL};
    const int status = child_join(program_start(build));
    CHECK(status == 0 || status == 77);
    return status == 0 ? TOP_BUILDDIR "/tests/released/prefix" : NULL;
}
