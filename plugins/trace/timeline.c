/* Chrome trace JSON. Each write replaces the file's closing brackets under a lock, so the file is
 * whole at all times, and forked workers can add to it without ever running an exit handler. */
#include "trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "{\"otherData\":{\"plait\":"
#define CLOSING "\n]}\n"
#define LENGTH(literal) (sizeof(literal) - 1)
#define LONGEST_EVENT 2048

static struct {
    pid_t pid;
    char directory[PATH_MAX];
    char opening[256]; /* tells this run's file from one that an earlier run left */
} run;

/* As microseconds, whatever the locale's decimal point. */
#define TIME "%" PRId64 ".%03" PRId64
#define TIME_OF(nanoseconds) (nanoseconds) / 1000, (nanoseconds) % 1000

static int64_t nanoseconds_at(double time)
{
    return time > 0 ? (int64_t)(time * 1e9) : 0;
}

void trace_timeline_setup(double now)
{
    run.pid = getpid();
    snprintf(run.opening, sizeof run.opening,
             MAGIC
             "\"%d-%" PRId64 "\"},\"traceEvents\":[\n"
             "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":\"plait\"}}",
             (int)run.pid, (int64_t)(now * 1e9), (int)run.pid);
}

/* Whoever asked for a trace must hear that there is none, even with the log off. */
static void complain(const char *path, const char *why)
{
    static bool told;
    if (told)
        return;
    told = true;
    trace_text name;
    trace_escape(&name, path);
    dprintf(STDERR_FILENO, "plait trace: cannot write \"%s\": %s; see the setting trace.file\n",
            name.bytes, why);
}

void trace_timeline_begin(trace_timeline *timeline, const char *pattern)
{
    /* The first directory, so that a program which changes it keeps one file. */
    if (run.directory[0] == '\0' && getcwd(run.directory, sizeof run.directory) == NULL)
        run.directory[0] = '\0';
    const bool relative = pattern[0] != '\0' && pattern[0] != '/' && run.directory[0] != '\0';
    const char *mark = strstr(pattern, "%p");
    char pid[16] = "";
    if (mark != NULL)
        snprintf(pid, sizeof pid, "%d", (int)run.pid);
    const int length = snprintf(timeline->path, sizeof timeline->path, "%s%s%.*s%s%s",
                                relative ? run.directory : "", relative ? "/" : "",
                                mark != NULL ? (int)(mark - pattern) : 0, pattern, pid,
                                mark != NULL ? mark + 2 : pattern);
    timeline->used = 0;
    if ((size_t)length >= sizeof timeline->path) {
        complain(pattern, strerror(ENAMETOOLONG));
        timeline->path[0] = '\0';
    }
}

static bool write_at(int fd, const char *bytes, size_t size, off_t at)
{
    for (ssize_t done = 0; size > 0; bytes += done, size -= (size_t)done, at += done)
        if ((done = pwrite(fd, bytes, size, at)) < 0)
            return false;
    return true;
}

/* Returns why it failed, or NULL. */
static const char *append(int fd, const char *events, size_t size)
{
    struct flock whole = {.l_type = F_WRLCK};
    while (fcntl(fd, F_SETLKW, &whole) != 0)
        if (errno != EINTR)
            return strerror(errno);
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return "it is not a regular file";
    char found[sizeof run.opening] = "";
    const size_t opening = strlen(run.opening);
    if (pread(fd, found, opening, 0) < 0)
        return strerror(errno);
    off_t end = status.st_size - (off_t)LENGTH(CLOSING);
    if (strcmp(found, run.opening) != 0 || end < (off_t)opening) {
        if (status.st_size > 0 && strncmp(found, MAGIC, LENGTH(MAGIC)) != 0)
            return "it holds something other than a trace";
        if (ftruncate(fd, 0) != 0 || !write_at(fd, run.opening, opening, 0))
            return strerror(errno);
        end = (off_t)opening;
    }
    if (write_at(fd, events, size, end))
        return NULL;
    const int error = errno;
    if (ftruncate(fd, end) == 0)
        write_at(fd, CLOSING, LENGTH(CLOSING), end);
    return strerror(error);
}

void trace_flush(trace_timeline *timeline)
{
    if (timeline->used == 0)
        return;
    memcpy(timeline->events + timeline->used, CLOSING, LENGTH(CLOSING));
    const int fd = open(timeline->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
    const char *why =
        fd < 0 ? strerror(errno) : append(fd, timeline->events, timeline->used + LENGTH(CLOSING));
    if (why != NULL)
        complain(timeline->path, why);
    if (fd >= 0)
        close(fd);
    timeline->used = 0;
}

static void add(trace_timeline *timeline, const char *format, ...) PLAIT_PRINTF(2, 3);
static void add(trace_timeline *timeline, const char *format, ...)
{
    if (timeline->path[0] == '\0')
        return;
    if (timeline->used + LONGEST_EVENT + LENGTH(CLOSING) > sizeof timeline->events)
        trace_flush(timeline);
    va_list arguments;
    va_start(arguments, format);
    const int length =
        vsnprintf(timeline->events + timeline->used, LONGEST_EVENT, format, arguments);
    va_end(arguments);
    if (length > 0 && length < LONGEST_EVENT)
        timeline->used += (size_t)length;
}

void trace_name_track(trace_timeline *timeline, int track, const char *name)
{
    add(timeline,
        ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":\"%s\"}"
        "}",
        (int)getpid(), track, name);
}

void trace_slice(trace_timeline *timeline, int track, const char *category, const char *name,
                 double start, double end, const char *arguments, ...)
{
    char members[2 * sizeof(trace_text)];
    va_list list;
    va_start(list, arguments);
    vsnprintf(members, sizeof members, arguments, list);
    va_end(list);
    const int64_t from = nanoseconds_at(start);
    const int64_t length = end > start ? nanoseconds_at(end) - from : 0;
    add(timeline,
        ",\n{\"ph\":\"X\",\"cat\":\"%s\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d,\"ts\":" TIME
        ",\"dur\":" TIME ",\"args\":{%s}}",
        category, name, (int)getpid(), track, TIME_OF(from), TIME_OF(length), members);
}
