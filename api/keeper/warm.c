#include "keeper/warm.h"

#include "base/global.h"
#include "common/clock.h"
#include "common/futex.h"
#include "common/hash.h"
#include "settings/scope.h"
#include "worker/wire.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_PARKED 8
/* How long idle workers get to destroy their objects. No caller could cancel that wait. */
#define PATIENCE_SECONDS 2.0
#define SHORTEST_TICK 0.01

/* The lock is held for a few instructions. It holds its holder's generation, so one that a fork
 * left locked is free in the child, with no need of fork handlers. */
static atomic_uint holder;
static unsigned list_generation;
static pl_group *parked; /* the latest first */
/* The parent's. They are never freed: their descriptors may since have been closed and reused. */
static pl_group *volatile inherited;

static bool try_lock(void)
{
    const unsigned generation = pl_fork_stamp();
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
static pl_group **link_to(pl_group **list, const pl_group *wanted)
{
    while (*list != NULL && *list != wanted)
        list = &(*list)->next;
    return list;
}

static void dismiss(pl_group *list)
{
    while (list != NULL) {
        pl_group *next = list->next;
        list->kind->dismiss(list, PATIENCE_SECONDS);
        list = next;
    }
}

/* Without this they would be killed, with their objects undestroyed. */
__attribute__((destructor)) static void dismiss_at_exit(void)
{
    /* No waiting: exit may come from a signal handler that interrupted the holder. */
    if (!try_lock())
        return;
    pl_group *all = parked != NULL && parked->owner == getpid() ? parked : NULL;
    parked = NULL;
    unlock();
    dismiss(all);
}

/* On the group's own thread. */
static double tick(void *context)
{
    pl_group *self = context;
    lock();
    pl_group **link = link_to(&parked, self);
    const bool idle = *link != NULL;
    const double left = self->idle - (idle ? pl_now() - self->parked_at : 0);
    const bool expired = idle && left <= 0;
    if (expired) {
        *link = self->next;
        self->next = NULL;
    }
    unlock();
    if (expired) {
        dismiss(self);
        return -1;
    }
    const double due = self->kind->tick != NULL ? self->kind->tick(self) : PLAIT_FOREVER;
    return pl_sooner(due, self->idle < 0 ? due : left > SHORTEST_TICK ? left : SHORTEST_TICK);
}

static void identify_file(uint64_t *facts, int fd)
{
    struct stat info;
    const bool found = fstatat(fd, "", &info, AT_EMPTY_PATH) == 0;
    facts[0] = found ? info.st_dev : 0;
    facts[1] = found ? info.st_ino : 0;
}

/* Short variables are gathered, since each hash has a cost of its own. */
static uint64_t hash_environment(uint64_t hash)
{
    char gathered[4096];
    size_t size = 0;
    for (char **variable = environ; variable != NULL && *variable != NULL; variable++) {
        const size_t length = strlen(*variable) + 1;
        if (length > sizeof gathered - size) {
            hash = pl_hash(hash, *variable, length);
        } else {
            memcpy(gathered + size, *variable, length);
            size += length;
        }
    }
    return pl_hash(hash, gathered, size);
}

/* What a child inherits from this thread, and a job's message does not bring. */
static uint64_t hash_inheritance(uint64_t hash, const pl_surroundings *callers)
{
    static const uint8_t limited[] = {RLIMIT_AS, RLIMIT_CORE, RLIMIT_FSIZE, RLIMIT_NOFILE};
    struct rlimit limits[sizeof limited / sizeof *limited] = {0};
    for (size_t i = 0; i < sizeof limited / sizeof *limited; i++)
        getrlimit(limited[i], &limits[i]);
    /* A worker never stops ignoring what it ignored at its start. */
    const uint64_t facts[] = {(uint64_t)getpriority(PRIO_PROCESS, 0), callers->digest,
                              callers->ignored};
    return pl_hash(pl_hash(hash_environment(hash), limits, sizeof limits), facts, sizeof facts);
}

uint64_t pl_group_key(uint64_t seed, const plait_session *session, const plait_keeping *keeping)
{
    const pl_surroundings *callers = &((const pl_session *)session)->surroundings;
    /* Where there is a digest, it covers the user and the group. */
    const bool digested = callers->digest != 0;
    enum { DIRECTORY = 5, STREAMS = DIRECTORY + 2, FACTS = STREAMS + 3 * 2 };
    uint64_t facts[FACTS] = {keeping->max_items, keeping->max_memory,
                             (uint64_t)pl_scope_current()->core[PL_SET_STACK_SIZE].integer,
                             digested ? 0 : geteuid(), digested ? 0 : getegid()};
    seed = hash_inheritance(seed, callers);
    identify_file(facts + DIRECTORY, AT_FDCWD);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        identify_file(facts + STREAMS + 2 * (size_t)fd, fd);
    return pl_hash(pl_hash(seed, &keeping->idle, sizeof keeping->idle), facts, sizeof facts);
}

void pl_group_init(pl_group *group, const pl_group_kind *kind, const plait_keeping *keeping,
                   uint64_t key, uint64_t epoch)
{
    *group = (pl_group){.kind = kind,
                        .forker = {.tick = tick, .context = group},
                        .key = key,
                        .epoch = epoch,
                        .idle = keeping->warm ? keeping->idle : -1,
                        .owner = getpid()};
}

/* On its way it dismisses the groups of other epochs, which can never suit again. */
pl_group *pl_warm_take(uint64_t key, uint64_t epoch)
{
    pl_group *found = NULL;
    pl_group *stale = NULL;
    lock();
    for (pl_group **link = &parked, *candidate; (candidate = *link) != NULL;) {
        if (candidate->epoch != epoch && candidate->epoch != 0 && epoch != 0) {
            *link = candidate->next;
            candidate->next = stale;
            stale = candidate;
        } else if (found == NULL && candidate->key == key) {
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

void pl_warm_park(pl_group *group)
{
    group->next = NULL;
    if (!group->forker.started || group->idle < 0) {
        dismiss(group);
        return;
    }
    lock();
    group->parked_at = pl_now();
    group->next = parked;
    parked = group;
    pl_group **link = &parked;
    for (int kept = 0; *link != NULL && kept < MOST_PARKED; kept++)
        link = &(*link)->next;
    pl_group *surplus = *link;
    *link = NULL;
    unlock();
    dismiss(surplus);
}
