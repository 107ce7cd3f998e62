/* Gives each concurrent caller a crew of its own, so that none waits for another. The threads end
 * with the last thread that has used them: they must not keep a process alive. */
#include "common/thread.h"

#include "pool.h"

#include "crew.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

/* Each count here carries the number of forks, since a child has none of its parent's threads. */
typedef struct berth {
    _Alignas(64) atomic_uint taken;
    crew *crew;
    struct berth *next;
} berth;

static const plait_host *host;
static berth *_Atomic berths;
static _Atomic uint64_t users;
static pthread_key_t at_thread_exit;

static PL_THREAD_LOCAL struct {
    berth *berth; /* the latest that it had */
    unsigned counted;
} own;

static unsigned stamp(void)
{
    return *host->forks + 1;
}

static bool take(berth *place)
{
    return atomic_exchange_explicit(&place->taken, stamp(), memory_order_acquire) != stamp();
}

static void give_back(berth *place)
{
    atomic_store_explicit(&place->taken, 0, memory_order_release);
}

static uint32_t count_users(int change)
{
    uint64_t seen = atomic_load(&users);
    uint32_t count = 0;
    do
        count = (seen >> 32 == stamp() ? (uint32_t)seen : 0) + (uint32_t)change;
    while (!atomic_compare_exchange_weak(&users, &seen, (uint64_t)stamp() << 32 | count));
    return count;
}

static void user_ends(void *unused)
{
    (void)unused;
    const bool last = own.counted == stamp() && count_users(-1) == 0;
    own.counted = 0;
    for (berth *place = berths; last && place != NULL; place = place->next) {
        if (take(place)) {
            crew_dismiss(place->crew);
            give_back(place);
        }
    }
}

static berth *find_berth(void)
{
    if (own.counted != stamp()) {
        if (!crew_is_helper() && pthread_setspecific(at_thread_exit, &users) != 0)
            return NULL;
        count_users(!crew_is_helper());
        own.counted = stamp();
    }
    for (berth *place = berths; place != NULL; place = place->next)
        if (take(place))
            return place;
    berth *added = aligned_alloc(_Alignof(berth), sizeof *added);
    if (added == NULL)
        return NULL;
    *added = (berth){.taken = stamp(), .crew = crew_new(host), .next = berths};
    if (added->crew == NULL) {
        free(added);
        return NULL;
    }
    while (!atomic_compare_exchange_weak(&berths, &added->next, added))
        continue;
    return added;
}

int pool_team(plait_work work, unsigned workers)
{
    berth *place = own.counted == stamp() ? own.berth : NULL;
    if (place == NULL || !take(place))
        place = own.berth = find_berth();
    if (place == NULL)
        return host->fail(PLAIT_ENOMEM, "no memory for a pool of threads");
    crew_run(place->crew, work, workers - 1);
    give_back(place);
    return PLAIT_OK;
}

int pool_init(const plait_host *given)
{
    /* Loading is tried again after a failure, and then finds the key made. */
    if (host == NULL && pthread_key_create(&at_thread_exit, user_ends) != 0)
        return given->fail(PLAIT_ESYSTEM, "the process has no thread-specific key left");
    host = given;
    return PLAIT_OK;
}
