#include "team/team.h"

#include "common/futex.h"
#include "job/meter.h"

static void drive(void *argument)
{
    const pl_driver *driver = argument;
    const pl_context idle = pl_self.context;
    pl_self.context.scope = driver->job->frame.scope;
    const uint64_t own_mask = pl_signal_mask_swap(driver->mask);
    const locale_t own_locale = uselocale(driver->locale);
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    driver->body(driver->context);
    pthread_setcancelstate(cancel_state, NULL);
    uselocale(own_locale);
    pl_signal_mask_swap(own_mask);
    pl_self.context = idle;
}

bool pl_driver_start(pl_driver *driver)
{
    const size_t stack_size = (size_t)driver->job->frame.scope->core[PL_SET_STACK_SIZE].integer;
    driver->mask = pl_signal_mask();
    driver->locale = uselocale((locale_t)0);
    return pl_job_check(driver->job,
                        pl_background_start(&driver->thread, stack_size, drive, driver));
}

typedef struct watched {
    pl_job *job;
    atomic_bool ended;
} watched;

static void run_watched(void *argument)
{
    watched *run = argument;
    pl_team_run(run->job);
    atomic_store(&run->ended, true);
    atomic_fetch_add(&run->job->news, 1);
    pl_futex_wake(&run->job->news, 1);
}

void pl_team_watch(pl_job *job)
{
    watched run = {.job = job};
    pl_driver driver = {.job = job, .body = run_watched, .context = &run};
    if (!pl_driver_start(&driver))
        return;
    for (;;) {
        const uint32_t news = atomic_load(&job->news);
        if (atomic_load(&run.ended))
            break;
        pl_job_report(job);
        pl_futex_wait(&job->news, news, pl_meter_tick(job->meter));
    }
    pl_background_wait(driver.thread);
}
