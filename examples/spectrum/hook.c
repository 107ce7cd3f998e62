#include "hook.h"

#include <fftw3.h>
#include <stdatomic.h>

typedef struct loop {
    void *(*work)(char *);
    char *parts;
    size_t part_size;
} loop;

static const plait_error *_Atomic first_error;

static int run_part(const plait_call *call)
{
    const loop *ours = call->arg;
    ours->work(ours->parts + call->index * ours->part_size);
    return 0;
}

/* A part may start a loop of its own. With nested=shared, idle threads help with that too. */
static void run_loop(void *(*work)(char *), char *parts, size_t part_size, int count, void *unused)
{
    (void)unused;
    if (plait_map(&(plait_job){.fn = run_part,
                               .count = (size_t)count,
                               .arg = &(loop){work, parts, part_size},
                               .needs = PLAIT_NEED_SHARED_MEMORY}) == PLAIT_OK)
        return;
    const plait_error *none = NULL;
    const plait_error *error = plait_error_keep(plait_last_error());
    if (!atomic_compare_exchange_strong(&first_error, &none, error))
        plait_error_free(error);
}

void fftw_use_plait(void)
{
    fftw_threads_set_callback(run_loop, NULL);
}

const plait_error *fftw_take_plait_error(void)
{
    return atomic_exchange(&first_error, NULL);
}
