/* Chrome trace JSON. Each write replaces the file's closing brackets under a lock, so the file is
 * whole at all times, and forked workers can add to it without ever running an exit handler. */
#include "trace.h"

#include "common/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "{\"otherData\":{\"plait\":"
#define CLOSING "\n]}\n"
#define LENGTH(literal) (sizeof(literal) - 1)
#define FLUSH_SIZE 32768

static struct {
    pid_t pid;
    char directory[PATH_MAX];
    char opening[256]; /* tells this run's file from one that an earlier run left */
} run;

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
    pl_json name = {0};
    pl_json_string(&name, NULL, path);
    dprintf(STDERR_FILENO, "plait trace: cannot write %s: %s; see the setting trace.file\n",
            name.text.failed ? "the file" : name.text.data, why);
    pl_buffer_free(&name.text);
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
    timeline->events.compact = true;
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
    if (PL_RETRY(fcntl(fd, F_SETLKW, &whole)) != 0)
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
    pl_buffer *text = &timeline->events.text;
    if (timeline->path[0] != '\0' && (text->size > 0 || text->failed)) {
        pl_buffer_add(text, CLOSING, LENGTH(CLOSING));
        int fd = pl_fd_lift(open(timeline->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666));
        const char *why = fd < 0         ? strerror(errno)
                          : text->failed ? strerror(ENOMEM)
                                         : append(fd, text->data, text->size);
        if (why != NULL)
            complain(timeline->path, why);
        pl_close(&fd);
    }
    pl_buffer_free(text);
}

static pl_json *begin_event(trace_timeline *timeline, const char *phase, const char *category,
                            const char *name, int track)
{
    pl_json *json = &timeline->events;
    /* With no file, a failed buffer saves the work of formatting. */
    json->text.failed |= timeline->path[0] == '\0';
    pl_buffer_add(&json->text, ",\n", 2);
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "ph", phase);
    if (category != NULL)
        pl_json_string(json, "cat", category);
    pl_json_string(json, "name", name);
    pl_json_number(json, "pid", "%d", (int)getpid());
    pl_json_number(json, "tid", "%d", track);
    return json;
}

void trace_end_event(trace_timeline *timeline)
{
    pl_json_close(&timeline->events, '}');
    pl_json_close(&timeline->events, '}');
    if (timeline->events.text.size >= FLUSH_SIZE)
        trace_flush(timeline);
}

void trace_name_track(trace_timeline *timeline, int track, const char *name)
{
    pl_json *json = begin_event(timeline, "M", NULL, "thread_name", track);
    pl_json_open(json, "args", '{');
    pl_json_string(json, "name", name);
    trace_end_event(timeline);
}

static void add_microseconds(pl_json *json, const char *name, int64_t nanoseconds)
{
    pl_json_number(json, name, "%" PRId64 ".%03" PRId64, nanoseconds / 1000, nanoseconds % 1000);
}

pl_json *trace_slice(trace_timeline *timeline, int track, const char *category, const char *name,
                     double start, double end)
{
    pl_json *json = begin_event(timeline, "X", category, name, track);
    add_microseconds(json, "ts", nanoseconds_at(start));
    add_microseconds(json, "dur", end > start ? nanoseconds_at(end) - nanoseconds_at(start) : 0);
    pl_json_open(json, "args", '{');
    return json;
}
