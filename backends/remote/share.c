#include "share.h"

#include <stdint.h>

/* Jobs hear of each other too seldom to settle a smaller debt, in seconds. */
#define DEBT_IGNORED 0.1

void remote_share_update(remote_share *share, double workers, bool spare, double used, double now)
{
    if (share->workers == 0) {
        share->since = now;
        share->credit = 0;
    } else {
        share->credit += share->workers * (now - share->at) - (used - share->used);
    }
    /* A chunk that began before the others came was no wrong to them, and an idle worker is none.
     */
    const double lowest = spare ? 0 : share->since - now;
    if (share->credit < lowest)
        share->credit = lowest;
    share->workers = workers;
    share->at = now;
    share->used = used;
}

size_t remote_share_chunks(const remote_share *share)
{
    if (share->workers == 0)
        return SIZE_MAX;
    const size_t whole = (size_t)share->workers;
    return whole + ((double)whole < share->workers && share->credit >= -DEBT_IGNORED);
}
