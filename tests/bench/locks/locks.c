/* locks.bench workers|host|mutex|robust|omp   nanoseconds for one acquire and release
 * locks.bench read-workers|read-host|rwlock   the same, for a reader
 * locks.bench first-keys|last-keys            the same with an open and a close, over a million
 * keys locks.bench handoff                         hand-offs a second between two processes */
#include "bench.h"

#include <plait.h>

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#define BATCHES 401U
/* Long enough for the other process to be waiting. peer.py does the same. */
#define HOLD 50e-6
#define HANDOFFS 2000U
#define KEYS 1000000U
#define KEYS_A_BATCH 25U

#define TIME_PAIRS(pairs, pair)                                                                    \
    do {                                                                                           \
        double times[BATCHES];                                                                     \
        for (size_t batch = 0; batch < BATCHES; batch++) {                                         \
            const double start = bench_now();                                                      \
            for (size_t i = 0; i < (pairs); i++) {                                                 \
                pair;                                                                              \
            }                                                                                      \
            times[batch] = (bench_now() - start) * 1e9 / (double)(pairs);                          \
        }                                                                                          \
        bench_report(bench_median(times, BATCHES));                                                \
    } while (0)

static void *idle(void *unused)
{
    return unused;
}

static void time_plait(plait_reach reach, size_t pairs)
{
    plait_lock *lock = NULL;
    BENCH_OK(plait_lock_open(&lock, "bench", reach));
    TIME_PAIRS(pairs, BENCH_OK(plait_lock_acquire(lock, PLAIT_FOREVER));
               BENCH_OK(plait_lock_release(lock)));
    plait_lock_close(lock);
}

static void time_reader(plait_reach reach, size_t pairs)
{
    plait_lock *lock = NULL;
    BENCH_OK(plait_lock_open(&lock, "bench", reach));
    TIME_PAIRS(pairs, BENCH_OK(plait_lock_acquire_shared(lock, PLAIT_FOREVER));
               BENCH_OK(plait_lock_release(lock)));
    plait_lock_close(lock);
}

static void time_rwlock(size_t pairs)
{
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    TIME_PAIRS(pairs, pthread_rwlock_rdlock(&lock); pthread_rwlock_unlock(&lock));
}

static void lock_key(unsigned key)
{
    char name[24];
    snprintf(name, sizeof name, "key-%07u", key);
    plait_lock *lock = NULL;
    BENCH_OK(plait_lock_open(&lock, name, PLAIT_REACH_WORKERS));
    BENCH_OK(plait_lock_acquire(lock, PLAIT_FOREVER));
    plait_lock_close(lock);
}

static void time_keys(unsigned first)
{
    unsigned key = 0;
    while (key < first)
        lock_key(key++);
    TIME_PAIRS(KEYS_A_BATCH, lock_key(key++));
}

static void time_mutex(bool robust, size_t pairs)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (robust) {
        pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    }
    pthread_mutex_t mutex;
    pthread_mutex_init(&mutex, &attributes);
    TIME_PAIRS(pairs, pthread_mutex_lock(&mutex); pthread_mutex_unlock(&mutex));
}

static void time_omp(size_t pairs)
{
#ifdef _OPENMP
    omp_lock_t lock;
    omp_init_lock(&lock);
    TIME_PAIRS(pairs, omp_set_lock(&lock); omp_unset_lock(&lock));
#else
    (void)pairs;
    bench_skip("built without OpenMP");
#endif
}

typedef struct relay {
    atomic_uint asked;
    atomic_uint granted;
} relay;

static void await(const atomic_uint *counter, unsigned target)
{
    while (atomic_load(counter) < target)
        sched_yield();
}

/* Each asks while the other holds, so every grant follows a wait. */
static void take_turns(relay *shared, unsigned first)
{
    plait_lock *lock = NULL;
    BENCH_OK(plait_lock_open(&lock, "bench", PLAIT_REACH_HOST));
    for (unsigned turn = first; turn < HANDOFFS; turn += 2) {
        await(&shared->granted, turn);
        shared->asked++;
        BENCH_OK(plait_lock_acquire(lock, PLAIT_FOREVER));
        shared->granted++;
        await(&shared->asked, turn + 2 < HANDOFFS ? turn + 2 : HANDOFFS);
        for (const double end = bench_now() + HOLD; bench_now() < end;)
            sched_yield();
        BENCH_OK(plait_lock_release(lock));
    }
    plait_lock_close(lock);
}

static int time_handoffs(void)
{
    relay *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    BENCH_CHECK(shared != MAP_FAILED, "mmap: %s", strerror(errno));
    const double start = bench_now();
    const pid_t child = fork();
    BENCH_CHECK(child >= 0, "fork: %s", strerror(errno));
    take_turns(shared, child == 0);
    if (child == 0)
        return 0;
    int status = 0;
    BENCH_CHECK(waitpid(child, &status, 0) == child && status == 0, "the other process failed");
    return bench_report(HANDOFFS / (bench_now() - start));
}

int main(int argc, char **argv)
{
    const char *mode = argc == 2 ? argv[1] : "";
    if (strcmp(mode, "handoff") == 0)
        return time_handoffs();
    /* Until a program has had a second thread, glibc leaves out a mutex's atomic instructions. */
    pthread_t thread;
    BENCH_CHECK(pthread_create(&thread, NULL, idle, NULL) == 0, "cannot start a thread");
    pthread_join(thread, NULL);
    const size_t pairs = 10000;
    if (strcmp(mode, "workers") == 0)
        time_plait(PLAIT_REACH_WORKERS, pairs);
    else if (strcmp(mode, "host") == 0)
        time_plait(PLAIT_REACH_HOST, 40);
    else if (strcmp(mode, "mutex") == 0 || strcmp(mode, "robust") == 0)
        time_mutex(mode[0] == 'r', pairs);
    else if (strcmp(mode, "read-workers") == 0)
        time_reader(PLAIT_REACH_WORKERS, pairs);
    else if (strcmp(mode, "read-host") == 0)
        time_reader(PLAIT_REACH_HOST, 40);
    else if (strcmp(mode, "rwlock") == 0)
        time_rwlock(pairs);
    else if (strcmp(mode, "first-keys") == 0 || strcmp(mode, "last-keys") == 0)
        time_keys(mode[0] == 'f' ? 0 : KEYS - BATCHES * KEYS_A_BATCH);
    else if (strcmp(mode, "omp") == 0)
        time_omp(pairs);
    else
        BENCH_CHECK(false, "unknown mode \"%s\"", mode);
    return 0;
}
