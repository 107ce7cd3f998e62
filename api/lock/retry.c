#include "lock/retry.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/futex.h"
#include "common/hash.h"
#include "settings/log.h"

#include <inttypes.h>

double pl_retry_next_pause(pl_retry *retry)
{
    const plait_scope *scope = pl_scope_current();
    const double least = scope->core[PL_SET_LOCK_POLL_MIN].seconds;
    const double most = scope->core[PL_SET_LOCK_POLL_MAX].seconds;
    if (most <= least)
        return least;
    retry->ceiling = 2 * (retry->ceiling > least ? retry->ceiling : least);
    if (retry->ceiling > most)
        retry->ceiling = most;
    return least + (retry->ceiling - least) * (double)(pl_random() >> 11) * 0x1p-53;
}

void pl_retry_sleep(double seconds)
{
    for (const double end = pl_now() + seconds; (seconds = end - pl_now()) > 0;)
        pl_sleep(seconds);
}

bool pl_retry_again(pl_retry *retry, int *code)
{
    if (*code != PLAIT_AGAIN) {
        retry->faults = 0;
        return false;
    }
    const int64_t most = pl_scope_current()->core[PL_SET_LOCK_RETRIES].integer;
    const double pause = pl_retry_next_pause(retry);
    if (++retry->faults > most || (retry->give_up != 0 && pl_now() + pause > retry->give_up)) {
        *code = pl_fail(PLAIT_EBACKEND, "lock \"%s\": %s (gave up after %" PRId64 " tries)",
                        retry->label, plait_last_error()->message, retry->faults);
        return false;
    }
    pl_log(PLAIT_LOG_WARNING, "lock \"%s\": %s; retry %" PRId64 " of %" PRId64, retry->label,
           plait_last_error()->message, retry->faults, most);
    pl_retry_sleep(pause);
    return true;
}
