/* A user's program. It is also built as C++. */
#include <plait.h>

#include <stdio.h>
#include <string.h>

static int square(const plait_call *call)
{
    *(size_t *)call->out = call->index * call->index;
    return 0;
}
PLAIT_TASK(square);

int main(void)
{
    size_t squares[4];
    plait_job job;
    memset(&job, 0, sizeof job);
    job.fn = square;
    job.count = sizeof squares / sizeof *squares;
    job.out = squares;
    job.out_size = sizeof *squares;
    if (plait_map(&job) != PLAIT_OK) {
        fprintf(stderr, "%s\n", plait_last_error()->message);
        return 1;
    }
    printf("%zu %zu %zu %zu\n", squares[0], squares[1], squares[2], squares[3]);
    return 0;
}
