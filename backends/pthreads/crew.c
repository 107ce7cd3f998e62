/* The caller posts a job and starts on it at once. A helper looks now and then, and joins a job
 * that is still open at its next look: a job that ends sooner is better off alone.
 *
 * Helpers that have a CPU spin between looks, and wake each other along a binary tree. The rest
 * form a second tree, whose root naps between looks and whose other members sleep until woken. */
#include "common/thread.h"

#include "crew.h"

#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOOK_SECONDS 0.2e-6
#define HEAD_START_SECONDS 3.5e-6
#define SPIN_SECONDS 100e-6
#define NAP_NANOSECONDS 200000
#define MOST_HELPERS 4096U

enum { AWAKE, ASLEEP, WAKING };

typedef struct helper {
    _Alignas(64) _Atomic uint32_t state;
    crew *crew;
    unsigned rank;
    uint64_t joined; /* the latest serial that it has dealt with */
    pthread_t thread;
    bool steered; /* then it must take back these CPUs */
    cpu_set_t cpus;
} helper;

struct crew {
    /* Written for each job. The serial is odd while one is open. */
    _Alignas(64) _Atomic uint64_t serial;
    _Atomic plait_work work;
    atomic_uint wanted;

    _Alignas(64) const plait_host *host;
    unsigned forks;
    unsigned spinners;
    atomic_uint count;
    atomic_bool dismissed;
    helper *helpers[MOST_HELPERS];
};

static PL_THREAD_LOCAL bool is_helper;

int crew_is_helper(void)
{
    return is_helper;
}

static void futex(_Atomic uint32_t *word, int operation, uint32_t value,
                  const struct timespec *timeout)
{
    syscall(SYS_futex, word, operation, value, timeout, NULL, 0);
}

/* A kernel may put a thread that it wakes on the waker's CPU, to wait there while another is idle.
 */
static bool steer_away(helper *sleeper)
{
    const int here = sched_getcpu();
    if (here < 0 ||
        pthread_getaffinity_np(sleeper->thread, sizeof sleeper->cpus, &sleeper->cpus) != 0)
        return false;
    cpu_set_t elsewhere = sleeper->cpus;
    CPU_CLR((size_t)here, &elsewhere);
    return pthread_setaffinity_np(sleeper->thread, sizeof elsewhere, &elsewhere) == 0;
}

static void wake(crew *ours, unsigned rank)
{
    if (rank >= atomic_load(&ours->count))
        return;
    helper *sleeper = ours->helpers[rank];
    uint32_t state = atomic_load(&sleeper->state);
    if (state != ASLEEP || !atomic_compare_exchange_strong(&sleeper->state, &state, WAKING))
        return;
    sleeper->steered = rank < ours->spinners && steer_away(sleeper);
    atomic_store(&sleeper->state, AWAKE);
    futex(&sleeper->state, FUTEX_WAKE_PRIVATE, 1, NULL);
}

static void wake_children(const helper *self, unsigned wanted)
{
    crew *ours = self->crew;
    const bool spins = self->rank < ours->spinners;
    const unsigned root = spins ? 0 : ours->spinners;
    const unsigned end = spins && ours->spinners < wanted ? ours->spinners : wanted;
    const unsigned left = root + 2 * (self->rank - root) + 1;
    for (unsigned child = left; child <= left + 1 && child < end; child++)
        wake(ours, child);
    if (spins && self->rank == 0 && ours->spinners < wanted)
        wake(ours, ours->spinners);
}

static bool is_wanted(const helper *self)
{
    return self->rank < atomic_load_explicit(&self->crew->wanted, memory_order_relaxed);
}

static bool can_join(const helper *self, uint64_t serial)
{
    return serial % 2 == 1 && serial != self->joined && is_wanted(self);
}

static void join(helper *self, uint64_t serial)
{
    crew *ours = self->crew;
    const plait_work work = atomic_load_explicit(&ours->work, memory_order_acquire);
    /* If it is a later job's, our children would wake too soon to see that job, and never again. */
    if (atomic_load_explicit(&ours->serial, memory_order_relaxed) != serial)
        return;
    self->joined = serial;
    wake_children(self, atomic_load_explicit(&ours->wanted, memory_order_relaxed));
    ours->host->join(work);
}

static void await_waking(helper *self)
{
    for (uint32_t state; (state = atomic_load(&self->state)) != AWAKE;)
        futex(&self->state, FUTEX_WAIT_PRIVATE, state, NULL);
    if (self->steered)
        sched_setaffinity(0, sizeof self->cpus, &self->cpus);
    self->steered = false;
}

static void fall_asleep(helper *self)
{
    uint32_t state = ASLEEP;
    atomic_store(&self->state, state);
    if (can_join(self, atomic_load(&self->crew->serial)) || atomic_load(&self->crew->dismissed))
        atomic_compare_exchange_strong(&self->state, &state, AWAKE);
}

/* Touches nothing shared, so that the caller keeps the crew's cache line. Returns the time. */
static double pause_between_looks(const helper *self, double now, double seconds)
{
    const plait_host *host = self->crew->host;
    if (self->rank < self->crew->spinners) {
        const double until = now + seconds;
        while ((now = host->now()) < until)
            plait_cpu_pause();
        return now;
    }
    _Atomic uint32_t never = 1;
    futex(&never, FUTEX_WAIT_PRIVATE, 1, &(struct timespec){.tv_nsec = NAP_NANOSECONDS});
    return host->now();
}

/* Returns when there has been no job for a while. */
static void watch(helper *self)
{
    crew *ours = self->crew;
    double now = ours->host->now();
    uint64_t seen = atomic_load(&ours->serial);
    bool busy = true; /* the caller has just posted or ended a job */
    for (double active = now; now - active < SPIN_SECONDS;) {
        now = pause_between_looks(self, now, busy ? HEAD_START_SECONDS : LOOK_SECONDS);
        busy = false;
        const uint64_t serial = atomic_load(&ours->serial);
        if (serial == seen && can_join(self, serial)) {
            join(self, serial);
            active = now = ours->host->now();
            seen = serial + 1;
        } else if (serial != seen) {
            busy = true;
            seen = serial;
            active = is_wanted(self) ? now : active;
        }
    }
}

static void *help(void *argument)
{
    helper *self = argument;
    crew *ours = self->crew;
    is_helper = true;
    for (await_waking(self); !atomic_load(&ours->dismissed); await_waking(self)) {
        const uint64_t serial = atomic_load(&ours->serial);
        if (self->rank <= ours->spinners)
            watch(self);
        else if (can_join(self, serial))
            join(self, serial);
        fall_asleep(self);
    }
    return NULL;
}

static void *allocate(size_t size)
{
    void *memory = NULL;
    return posix_memalign(&memory, 64, size) == 0 ? memory : NULL;
}

crew *crew_new(const plait_host *host)
{
    crew *ours = allocate(sizeof *ours);
    if (ours != NULL) {
        memset(ours, 0, offsetof(crew, helpers));
        ours->host = host;
        ours->forks = *host->forks;
    }
    return ours;
}

/* A thread that cannot start only means fewer workers. */
static void grow(crew *ours, unsigned helpers)
{
    if (ours->count == 0)
        ours->spinners = ours->host->cpus() - 1;
    for (unsigned rank = ours->count; rank < helpers && rank < MOST_HELPERS; rank++) {
        helper *added = allocate(sizeof *added);
        if (added == NULL)
            return;
        *added = (helper){.state = ASLEEP, .crew = ours, .rank = rank};
        if (ours->host->thread_start(&added->thread, help, added) != PLAIT_OK) {
            ours->host->log(PLAIT_LOG_WARNING, "going on with %u of %u workers: %s", rank + 1,
                            helpers + 1, ours->host->last_error()->message);
            free(added);
            return;
        }
        ours->helpers[rank] = added;
        atomic_store(&ours->count, rank + 1);
        wake(ours, rank);
    }
}

static void forget_helpers(crew *ours)
{
    for (unsigned rank = atomic_exchange(&ours->count, 0); rank-- > 0;)
        free(ours->helpers[rank]);
    ours->forks = *ours->host->forks;
    ours->dismissed = false;
}

void crew_run(crew *ours, plait_work work, unsigned helpers)
{
    if (ours->forks != *ours->host->forks)
        forget_helpers(ours);
    const uint64_t serial = (atomic_load_explicit(&ours->serial, memory_order_relaxed) + 1) | 1;
    atomic_store_explicit(&ours->work, work, memory_order_release);
    atomic_store_explicit(&ours->wanted, helpers, memory_order_relaxed);
    atomic_store(&ours->serial, serial);
    wake(ours, 0);
    if (atomic_load_explicit(&ours->count, memory_order_relaxed) < helpers)
        grow(ours, helpers);
    ours->host->join(work);
    atomic_store_explicit(&ours->serial, serial + 1, memory_order_release);
}

void crew_dismiss(crew *ours)
{
    if (ours->forks == *ours->host->forks) {
        ours->dismissed = true;
        for (unsigned rank = 0; rank < ours->count; rank++)
            wake(ours, rank);
        for (unsigned rank = 0; rank < ours->count; rank++)
            pthread_join(ours->helpers[rank]->thread, NULL);
    }
    forget_helpers(ours);
}
