#include "warm.h"

#include "common/futex.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_PARKED 8
/* How long idle workers get to destroy their objects. No caller could cancel that wait. */
#define PATIENCE_SECONDS 2.0
#define SHORTEST_TICK 0.01

/* What a worker took over at its fork, and a task would notice if it were out of date. */
enum {
    EPOCH,
    USER,
    GROUP,
    DIRECTORY,
    OUTPUT = DIRECTORY + 2,
    ERRORS = OUTPUT + 2,
    FACTS = ERRORS + 2
};

typedef struct warm_set {
    worker_set set; /* first, so that a pointer to it is one to the whole */
    worker_settings settings;
    uint64_t facts[FACTS];
    double parked_at;
    struct warm_set *next;
} warm_set;

/* The lock is held for a few instructions. It holds its holder's generation, so one that a fork
 * left locked is free in the child, with no need of fork handlers. */
static atomic_uint holder;
static unsigned list_generation;
static warm_set *parked; /* the latest first */
/* The parent's. They are never freed: their descriptors may since have been closed and reused. */
static warm_set *volatile inherited;

static bool try_lock(void)
{
    const unsigned generation = *fork_host->forks + 1;
    if (atomic_exchange(&holder, generation) == generation)
        return false;
    if (list_generation != generation && parked != NULL) {
        inherited = parked;
        parked = NULL;
    }
    list_generation = generation;
    return true;
}

static void lock(void)
{
    for (unsigned tries = 0; !try_lock(); tries++)
        pl_back_off(tries);
}

static void unlock(void)
{
    atomic_store(&holder, 0);
}

/* The link to `wanted`, or the list's last link. */
static warm_set **link_to(warm_set **list, const warm_set *wanted)
{
    while (*list != NULL && *list != wanted)
        list = &(*list)->next;
    return list;
}

static void dismiss(warm_set *list)
{
    while (list != NULL) {
        warm_set *next = list->next;
        worker_set_stop(&list->set, PATIENCE_SECONDS);
        free(list);
        list = next;
    }
}

/* Without this they would be killed, with their objects undestroyed. */
__attribute__((destructor)) static void dismiss_at_exit(void)
{
    /* No waiting: exit may come from a signal handler that interrupted the holder. */
    if (fork_host == NULL || !try_lock())
        return;
    warm_set *all = parked != NULL && parked->set.plan.parent == getpid() ? parked : NULL;
    parked = NULL;
    unlock();
    dismiss(all);
}

/* On the worker set's own thread. */
static double expire(void *context)
{
    warm_set *self = context;
    lock();
    warm_set **link = link_to(&parked, self);
    const bool idle = *link != NULL;
    const double left = self->settings.idle - (idle ? fork_host->now() - self->parked_at : 0);
    const bool expired = idle && left <= 0;
    if (expired) {
        *link = self->next;
        self->next = NULL;
    }
    unlock();
    if (!expired)
        return left > SHORTEST_TICK ? left : SHORTEST_TICK;
    dismiss(self);
    return -1;
}

static void identify_file(uint64_t *facts, int fd)
{
    struct stat info;
    const bool found = fstatat(fd, "", &info, AT_EMPTY_PATH) == 0;
    facts[0] = found ? info.st_dev : 0;
    facts[1] = found ? info.st_ino : 0;
}

static bool suits(const warm_set *candidate, const worker_settings *settings, const uint64_t *facts)
{
    const worker_settings *has = &candidate->settings;
    return has->stack_size == settings->stack_size && has->max_items == settings->max_items &&
           has->max_memory == settings->max_memory && has->idle == settings->idle &&
           memcmp(candidate->facts, facts, sizeof candidate->facts) == 0;
}

/* On its way it dismisses the worker sets of other epochs, which can never suit again. */
static warm_set *unpark(const worker_settings *settings, const uint64_t *facts)
{
    warm_set *found = NULL;
    warm_set *stale = NULL;
    lock();
    for (warm_set **link = &parked, *candidate; (candidate = *link) != NULL;) {
        if (candidate->facts[EPOCH] != facts[EPOCH]) {
            *link = candidate->next;
            candidate->next = stale;
            stale = candidate;
        } else if (found == NULL && suits(candidate, settings, facts)) {
            *link = candidate->next;
            found = candidate;
        } else {
            link = &candidate->next;
        }
    }
    unlock();
    dismiss(stale);
    return found;
}

int warm_take(worker_set **set, const worker_settings *settings, uint64_t epoch)
{
    uint64_t facts[FACTS] = {[EPOCH] = epoch, [USER] = geteuid(), [GROUP] = getegid()};
    identify_file(facts + DIRECTORY, AT_FDCWD);
    identify_file(facts + OUTPUT, STDOUT_FILENO);
    identify_file(facts + ERRORS, STDERR_FILENO);

    warm_set *found = unpark(settings, facts);
    if (found == NULL) {
        found = malloc(sizeof *found);
        const int code = found != NULL ? worker_set_init(&found->set, settings)
                                       : fork_fail_errno(ENOMEM, "make room for workers");
        if (found == NULL || code != PLAIT_OK) {
            free(found);
            return code;
        }
        found->set.forker.tick = expire;
        found->settings = *settings;
        memcpy(found->facts, facts, sizeof facts);
    }
    *set = &found->set;
    return PLAIT_OK;
}

void warm_park(worker_set *set)
{
    warm_set *self = (warm_set *)set;
    self->next = NULL;
    if (!set->forker.started) {
        dismiss(self);
        return;
    }
    lock();
    self->parked_at = fork_host->now();
    self->next = parked;
    parked = self;
    warm_set **link = &parked;
    for (int kept = 0; *link != NULL && kept < MOST_PARKED; kept++)
        link = &(*link)->next;
    warm_set *surplus = *link;
    *link = NULL;
    unlock();
    dismiss(surplus);
}
