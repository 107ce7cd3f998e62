/* example: a team for Plait. It starts threads for each job.
 *
 * A team only supplies threads. Chunks, order, errors and cancellation are the host's. To run on a
 * pool of your own, post `help` to it in place of starting a thread. */
#include <plait/plugin.h>

#include <stdlib.h>

static const plait_host *host;

/* It may run at any time: joining a job that has ended does nothing. */
static void *help(void *work)
{
    host->join(*(plait_work *)work);
    free(work);
    return NULL;
}

static int start_helper(plait_work work)
{
    plait_work *copy = malloc(sizeof *copy);
    if (copy == NULL)
        return host->fail(PLAIT_ENOMEM, "out of memory");
    *copy = work;
    pthread_t thread;
    const int code = host->thread_start(&thread, help, copy);
    if (code == PLAIT_OK)
        pthread_detach(thread);
    else
        free(copy);
    return code;
}

static int team(plait_work work, unsigned workers)
{
    plait_value most;
    const int code = host->setting("example.max_threads", &most);
    if (code != PLAIT_OK)
        return code;

    /* This thread is one of the workers. With fewer helpers, the job only takes longer. */
    for (unsigned count = 1; count < workers && count < most.integer; count++) {
        if (start_helper(work) != PLAIT_OK) {
            host->log(PLAIT_LOG_WARNING, "example: %s", host->last_error()->message);
            break;
        }
    }
    host->join(work);
    return PLAIT_OK;
}

static const plait_setting settings[] = {
    {"max_threads", PLAIT_SETTING_INTEGER, 0, "64", "The most threads for one job", "1.."}, {0}};

static const plait_plugin plugin = {.size = sizeof plugin,
                                    .name = "example",
                                    .summary = "New threads for each job",
                                    .settings = settings,
                                    .team = team};

const plait_plugin *plait_plugin_init(const plait_host *given)
{
    host = given;
    return &plugin;
}
