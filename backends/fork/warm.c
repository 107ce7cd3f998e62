#include "warm.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_PARKED 8
/* For idle workers to destroy their objects. Nobody is waiting who could cancel that. */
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

typedef struct warm_crew {
    crew team; /* first, so that either leads to the other */
    crew_terms terms;
    uint64_t facts[FACTS];
    double parked_at;
    struct warm_crew *next;
} warm_crew;

/* The lock is held for a few instructions. It holds its holder's generation, so one that a fork
 * left locked is free in the child, with no need of fork handlers. */
static atomic_uint holder;
static unsigned list_generation;
static warm_crew *parked; /* the latest first */
/* The parent's. They are never freed: their descriptors may since have been closed and reused. */
static warm_crew *volatile inherited;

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
    while (!try_lock())
        usleep(1);
}

static void unlock(void)
{
    atomic_store(&holder, 0);
}

/* The link to `wanted`, or the list's last link. */
static warm_crew **link_to(warm_crew **list, const warm_crew *wanted)
{
    while (*list != NULL && *list != wanted)
        list = &(*list)->next;
    return list;
}

static void dismiss(warm_crew *list)
{
    while (list != NULL) {
        warm_crew *next = list->next;
        crew_disband(&list->team, PATIENCE_SECONDS);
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
    warm_crew *all = parked != NULL && parked->team.plan.parent == getpid() ? parked : NULL;
    parked = NULL;
    unlock();
    dismiss(all);
}

/* On the crew's own thread. */
static double expire(void *context)
{
    warm_crew *self = context;
    lock();
    warm_crew **link = link_to(&parked, self);
    const bool idle = *link != NULL;
    const double left = self->terms.idle - (idle ? fork_host->now() - self->parked_at : 0);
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

static void note_file(uint64_t *facts, int fd)
{
    struct stat info;
    const bool found = fstatat(fd, "", &info, AT_EMPTY_PATH) == 0;
    facts[0] = found ? info.st_dev : 0;
    facts[1] = found ? info.st_ino : 0;
}

static bool suits(const warm_crew *candidate, const crew_terms *terms, const uint64_t *facts)
{
    const crew_terms *has = &candidate->terms;
    return has->stack_size == terms->stack_size && has->max_items == terms->max_items &&
           has->max_memory == terms->max_memory && has->idle == terms->idle &&
           memcmp(candidate->facts, facts, sizeof candidate->facts) == 0;
}

/* On its way it dismisses the crews of other epochs, which can never suit again. */
static warm_crew *unpark(const crew_terms *terms, const uint64_t *facts)
{
    warm_crew *found = NULL;
    warm_crew *stale = NULL;
    lock();
    for (warm_crew **link = &parked, *candidate; (candidate = *link) != NULL;) {
        if (candidate->facts[EPOCH] != facts[EPOCH]) {
            *link = candidate->next;
            candidate->next = stale;
            stale = candidate;
        } else if (found == NULL && suits(candidate, terms, facts)) {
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

int warm_take(crew **team, const crew_terms *terms, uint64_t epoch)
{
    uint64_t facts[FACTS] = {[EPOCH] = epoch, [USER] = geteuid(), [GROUP] = getegid()};
    note_file(facts + DIRECTORY, AT_FDCWD);
    note_file(facts + OUTPUT, STDOUT_FILENO);
    note_file(facts + ERRORS, STDERR_FILENO);

    warm_crew *found = unpark(terms, facts);
    if (found == NULL) {
        found = malloc(sizeof *found);
        const int code = found != NULL ? crew_init(&found->team, terms)
                                       : fork_fail_errno(ENOMEM, "make room for workers");
        if (found == NULL || code != PLAIT_OK) {
            free(found);
            return code;
        }
        found->team.forker.tick = expire;
        found->terms = *terms;
        memcpy(found->facts, facts, sizeof facts);
    }
    *team = &found->team;
    return PLAIT_OK;
}

void warm_park(crew *team)
{
    warm_crew *self = (warm_crew *)team;
    self->next = NULL;
    if (!team->forker.started) {
        dismiss(self);
        return;
    }
    lock();
    self->parked_at = fork_host->now();
    self->next = parked;
    parked = self;
    warm_crew **link = &parked;
    for (int kept = 0; *link != NULL && kept < MOST_PARKED; kept++)
        link = &(*link)->next;
    warm_crew *surplus = *link;
    *link = NULL;
    unlock();
    dismiss(surplus);
}
