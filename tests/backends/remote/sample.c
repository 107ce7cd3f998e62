/* The program that the scripts run on workers: sample PHASES [DIRECTORY].
 *
 * It prints a number for each item of each phase. With a directory, an item of phase P leaves the
 * file at.P.$SAMPLE_HOST there, and waits for the file go.P. The job's label is $SAMPLE_LABEL. */
#include <plait.h>

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PHASE_ITEMS = 40, PHASES_MAX = 10 };

static int pass_gate(const plait_call *call)
{
    const char *directory = call->arg;
    const char *host = getenv("SAMPLE_HOST");
    const size_t phase = call->index / PHASE_ITEMS;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/at.%zu.%s", directory, phase, host != NULL ? host : "here");
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return plait_fail(call, "cannot make %s", path);
    close(fd);
    snprintf(path, sizeof path, "%s/go.%zu", directory, phase);
    do
        usleep(3000);
    while (access(path, F_OK) != 0);
    return 0;
}

static int draw(const plait_call *call)
{
    *(uint64_t *)call->out = plait_seed(call, 0);
    return call->arg != NULL ? pass_gate(call) : 0;
}
PLAIT_TASK(draw);

int main(int argc, char **argv)
{
    if (getenv("SAMPLE_FORGETS_TO_SERVE") == NULL && plait_is_worker())
        return plait_serve();
    const size_t phases = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    if (phases > PHASES_MAX)
        return 2;
    uint64_t out[PHASES_MAX * PHASE_ITEMS];
    const plait_job job = {.fn = draw,
                           .count = phases * PHASE_ITEMS,
                           .out = out,
                           .out_size = sizeof *out,
                           .arg = argc > 2 ? argv[2] : NULL,
                           .arg_size = argc > 2 ? strlen(argv[2]) + 1 : 0,
                           .label = getenv("SAMPLE_LABEL"),
                           .seed = 7};
    if (plait_map(&job) != PLAIT_OK) {
        fprintf(stderr, "sample: %s\n", plait_last_error()->message);
        return 1;
    }
    for (size_t i = 0; i < job.count; i++)
        printf("%" PRIu64 "\n", out[i]);
    return 0;
}
