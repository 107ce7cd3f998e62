/* How a check ends: with one line on standard output, which the runner looks for. An exit status
 * alone would not do, since a broken backend can exit with any. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *running;
static char current_case[160];
static char directory[PATH_MAX];
static pid_t owner;
static int verdict_fd = STDOUT_FILENO;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    remove(path);
    return 0;
}

bool check_make_directory(char *path, size_t size)
{
    const char *parent = getenv("TMPDIR");
    snprintf(path, size, "%s/plait-XXXXXX", parent != NULL && parent[0] == '/' ? parent : "/tmp");
    return mkdtemp(path) != NULL;
}

void check_remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* One write, and not through stdio: a forked child would repeat its parent's buffer. */
static void announce(const char *verdict, const char *detail)
{
    const bool in_case = detail[0] != '\0' && current_case[0] != '\0';
    dprintf(verdict_fd, "\n%s %s: %s%s%s\n", verdict, running, in_case ? current_case : "",
            in_case ? ": " : "", detail);
    if (getpid() == owner && directory[0] != '\0')
        check_remove_tree(directory);
}

void check_begin(const char *name)
{
    running = name;
    owner = getpid();
    char made[sizeof directory];
    REQUIRE(check_make_directory(made, sizeof made), "cannot make %s: %s; set TMPDIR", made,
            strerror(errno));
    memcpy(directory, made, sizeof directory);
}

const char *check_directory(void)
{
    return directory;
}

void check_silent(void (*body)(void))
{
    char text[PATH_MAX + 16];
    snprintf(text, sizeof text, "%s/printed", directory);
    const int file = open(text, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    const int saved[] = {fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0),
                         fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)};
    REQUIRE(file >= 0 && saved[0] >= 0 && saved[1] >= 0, "cannot write %s", text);
    REQUIRE_OK(plait_push("log=off"));
    verdict_fd = saved[0];
    dup2(file, STDOUT_FILENO);
    dup2(file, STDERR_FILENO);
    body();
    fflush(NULL);
    dup2(saved[0], STDOUT_FILENO);
    dup2(saved[1], STDERR_FILENO);
    verdict_fd = STDOUT_FILENO;
    plait_pop();
    const ssize_t size = pread(file, text, 200, 0);
    REQUIRE(size == 0, "it printed: %.*s", (int)size, text);
    close(saved[0]);
    close(saved[1]);
    close(file);
}

void check_case(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(current_case, sizeof current_case, format, arguments);
    va_end(arguments);
}

void check_pass(const char *detail)
{
    announce("PASS", detail);
}

void check_fail(const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    announce("FAIL", message);
    _exit(1);
}

void check_skip(const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    announce("SKIP", message);
    exit(0);
}

void check_code(int got, int expected, const char *call)
{
    REQUIRE(got == expected, "%s gave %s, not %s%s%s", call, plait_code_name(got),
            plait_code_name(expected), got == PLAIT_OK ? "" : ": ",
            got == PLAIT_OK ? "" : plait_last_error()->message);
}
