/* sample MODE: streams items, and checks each result. Workers leave a file seen/ADDRESS.PID in the
 * working directory.
 *
 *   brief    100 items
 *   jobs     the same three times
 *   print    the same once, and each prints what looks like a message
 *   long     items until the file `go` is there, and 100 more
 *   stuck    items that never end */
#include <plait.h>

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef FACTOR
#define FACTOR 3
#endif

static void leave_mark(void)
{
    static bool marked;
    const char *connection = getenv("SSH_CONNECTION");
    char path[128] = "seen/";
    if (marked || connection == NULL || sscanf(connection, "%*s %*s %63s", path + 5) != 1)
        return;
    snprintf(path + strlen(path), 32, ".%d", (int)getpid());
    close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    marked = true;
}

static int multiply(const plait_call *call)
{
    leave_mark();
    while (strcmp(call->arg, "stuck") == 0)
        pause();
    if (strcmp(call->arg, "print") == 0) {
        printf("%c%c\377plait out %zu\n", 0, 1, call->index);
        fprintf(stderr, "error %zu\n", call->index);
    }
    usleep(500);
    *(size_t *)call->out = FACTOR * *(const size_t *)call->in;
    return 0;
}
PLAIT_TASK(multiply);

typedef struct run {
    size_t input;
    size_t end;
    size_t results;
} run;

static int source(plait_feed *feed, void *context)
{
    run *self = context;
    if (self->end == SIZE_MAX && access("go", F_OK) == 0)
        self->end = feed->index + 100;
    self->input = feed->index;
    feed->data = &self->input;
    feed->size = sizeof self->input;
    return feed->index < self->end ? PLAIT_OK : PLAIT_END;
}

static int sink(const plait_result *result, void *context)
{
    run *self = context;
    return result->error == NULL && (result->index != self->results++ ||
                                     *(const size_t *)result->out.data != FACTOR * result->index);
}

int main(int argc, char **argv)
{
    if (plait_is_worker())
        return plait_serve();
    const char *mode = argc > 1 ? argv[1] : "brief";
    for (int jobs = strcmp(mode, "jobs") == 0 ? 3 : 1; jobs > 0; jobs--) {
        run self = {.end = strcmp(mode, "long") == 0 ? SIZE_MAX : 100};
        const plait_job job = {.fn = multiply,
                               .in_size = sizeof(size_t),
                               .out_size = sizeof(size_t),
                               .arg = mode,
                               .arg_size = strlen(mode) + 1,
                               .source = source,
                               .sink = sink,
                               .context = &self};
        if (plait_stream(&job) != PLAIT_OK || self.results != self.end) {
            fprintf(stderr, "sample: %zu results: %s\n", self.results, plait_last_error()->message);
            return 1;
        }
    }
    return 0;
}
