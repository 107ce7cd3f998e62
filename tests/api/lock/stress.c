/* Holders are killed and stopped at random, and a witness that takes no lock judges their records.
 *
 *     stress                               every backend that needs no server
 *     stress workers|host|cluster [ROUNDS] the backend that the environment sets for that reach
 *
 * The second form runs writers alone, then with readers, and then with slots. */
#include "support/support.h"

#include <plait/plugin.h>

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PROCESSES 3
#define THREADS 2
#define SLOTS 3
#define MOST_GRANTS (1U << 20)
#define MOST_ROUNDS 10000

typedef enum mix { WRITERS, WITH_READERS, WITH_SLOTS } mix;
/* What a holder has: one of the slots, or one of these. */
enum { SHARE = SLOTS, WHOLE };

/* Each time is written after what it tells of, except `asked` and `left`. 0 is "never got there".
 */
typedef struct grant {
    uint64_t token;
    double asked;
    _Atomic double entered;
    double left;
    int part;
    unsigned life; /* which process */
    bool released; /* with PLAIT_OK, so the lock was this holder's throughout */
} grant;

typedef struct ledger {
    atomic_uint claimed;
    atomic_uint entered;
    atomic_uint inside; /* the seat of the latest to enter */
    double killed[PROCESSES + MOST_ROUNDS];
    grant grants[MOST_GRANTS];
} ledger;

typedef struct trial {
    plait_reach reach;
    unsigned rounds;
    mix mix;
    bool native;    /* the backend has shared claims of its own */
    bool sabotaged; /* each process has a lock of its own */
    unsigned processes;
    double lease; /* PLAIT_FOREVER if a grant is never taken away */
    ledger *ledger;
    unsigned lives;
    unsigned life[PROCESSES];
    pid_t pids[PROCESSES];
    unsigned seat;
} trial;

static void nap(double most)
{
    usleep((useconds_t)(most * 1e6 * (double)arc4random_uniform(1000) / 1000));
}

static void must(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "%s: %s\n", what, plait_last_error()->message);
    _exit(1);
}

/* Ends, now and then, with the lock still held. */
static void *hold(void *argument)
{
    const trial *t = argument;
    char name[32];
    snprintf(name, sizeof name, "stress%d-%u", (int)t->mix, t->sabotaged ? t->seat : 0);
    static _Atomic(plait_lock *) shared;
    plait_lock *lock = shared;
    if (lock == NULL)
        must(plait_lock_open(&lock, name, t->reach) == PLAIT_OK, "open");
    shared = lock;
    static _Atomic(plait_lock *) shared_slots;
    plait_lock *slots = shared_slots;
    if (slots == NULL)
        must(plait_lock_open_slots(&slots, name, t->reach, SLOTS) == PLAIT_OK, "open");
    shared_slots = slots;
    for (;; nap(300e-6)) {
        static const double timeouts[] = {0, 0.001, PLAIT_FOREVER, PLAIT_FOREVER};
        const double asked = test_now();
        const double timeout = timeouts[arc4random_uniform(4)];
        /* In the general form, the tokens of slots and of writers cannot be compared. */
        const bool writes = t->mix == WRITERS ||
                            (arc4random_uniform(5) == 0 && (t->native || t->mix == WITH_READERS));
        int code = writes                 ? plait_lock_acquire(lock, timeout)
                   : t->mix == WITH_SLOTS ? plait_lock_acquire(slots, timeout)
                                          : plait_lock_acquire_shared(lock, timeout);
        if (code == PLAIT_ETIMEOUT)
            continue;
        must(code == PLAIT_OK, "acquire");
        const unsigned index = atomic_fetch_add(&t->ledger->claimed, 1);
        must(index < MOST_GRANTS, "the ledger is full");
        grant *g = &t->ledger->grants[index];
        *g = (grant){.token = plait_lock_token(lock), .asked = asked, .life = t->life[t->seat]};
        g->part = writes ? WHOLE : t->mix == WITH_SLOTS ? plait_lock_slot(lock) : SHARE;
        must(g->part >= 0 && (g->part < SLOTS) == (!writes && t->mix == WITH_SLOTS), "slot");
        g->entered = test_now();
        t->ledger->inside = t->seat;
        test_signal(&t->ledger->entered);
        nap(300e-6);
        g->left = test_now();
        if (arc4random_uniform(50) == 0)
            return NULL;
        code = plait_lock_release(lock);
        must(code == PLAIT_OK || (code == PLAIT_ELOST && t->lease != PLAIT_FOREVER), "release");
        g->released = code == PLAIT_OK;
    }
}

static plait_scope *scope;

static void *hold_in_scope(void *argument)
{
    must(plait_scope_adopt(scope) == PLAIT_OK, "adopt");
    return hold(argument);
}

static void *keep_holding(void *argument)
{
    for (pthread_t thread; pthread_create(&thread, NULL, hold_in_scope, argument) == 0;)
        pthread_join(thread, NULL);
    must(false, "pthread_create");
    return NULL;
}

static void start(trial *t, unsigned seat)
{
    t->seat = seat;
    t->life[seat] = t->lives++;
    t->pids[seat] = fork();
    must(t->pids[seat] >= 0, "fork");
    if (t->pids[seat] != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pthread_t thread;
    for (int i = 1; i < THREADS; i++)
        must(pthread_create(&thread, NULL, keep_holding, t) == 0, "pthread_create");
    keep_holding(t);
}

static void end(trial *t, unsigned seat)
{
    t->ledger->killed[t->life[seat]] = test_now();
    kill(t->pids[seat], SIGKILL);
    int status = 0;
    waitpid(t->pids[seat], &status, 0);
    must(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "a holder failed");
}

static void disturb(trial *t)
{
    const unsigned seat =
        arc4random_uniform(3) != 0 ? t->ledger->inside : arc4random_uniform(t->processes);
    if (arc4random_uniform(3) != 0) {
        end(t, seat);
        start(t, seat);
    } else {
        kill(t->pids[seat], SIGSTOP);
        nap(t->lease < 2 ? 2.5 * t->lease : 0.02);
        kill(t->pids[seat], SIGCONT);
    }
}

static int by_token(const void *left, const void *right)
{
    const uint64_t a = ((const grant *)left)->token;
    const uint64_t b = ((const grant *)right)->token;
    return (a > b) - (a < b);
}

/* A holder must be out, or dead, before any higher token that it excludes enters. The one excuse is
 * a lease that had time to run out, for a holder that was not then told that all went well. */
static const char *judge(const trial *t, size_t *excused)
{
    grant *grants = t->ledger->grants;
    qsort(grants, t->ledger->claimed, sizeof *grants, by_token);
    double next_entries[WHOLE + 1]; /* of those that exclude each part */
    for (int part = 0; part <= WHOLE; part++)
        next_entries[part] = PLAIT_FOREVER;
    const grant *next = NULL;
    for (size_t i = t->ledger->claimed; i-- > 0;) {
        const grant *g = &grants[i];
        if (g->entered == 0)
            continue;
        /* A kill takes a moment to land, in which the victim may still enter. */
        double out = g->left != 0 ? g->left : t->ledger->killed[g->life];
        out = out > g->entered ? out : g->entered;
        const double next_entry = next_entries[g->part];
        if (out > next_entry && (g->released || next_entry - g->asked < t->lease))
            return "two holders were inside at once, or a token fell";
        if (g->token == 0 || (next != NULL && g->token == next->token &&
                              (t->native || g->part != SHARE || next->part != SHARE)))
            return "a token did not rise";
        *excused += out > next_entry;
        for (int part = 0; part <= WHOLE; part++)
            if ((part == WHOLE || g->part == WHOLE || (part == g->part && part != SHARE)) &&
                g->entered < next_entries[part])
                next_entries[part] = g->entered;
        next = g;
    }
    return NULL;
}

static void learn_backend(const plait_plugin_info *info, void *context)
{
    trial *t = context;
    const plait_lock_backend *backend = info->plugin->lock;
    plait_value lease;
    must(backend != NULL && plait_setting_get("lock.lease", &lease) == PLAIT_OK, "no lock");
    t->processes = backend->extent == PLAIT_LOCK_THREADS ? 1 : PROCESSES;
    t->native = backend->flags & PLAIT_LOCK_SHARED;
    t->lease = backend->flags & PLAIT_LOCK_LEASED ? lease.seconds : PLAIT_FOREVER;
}

static const char *const reaches[] = {"workers", "host", "cluster"};

static bool run(trial t)
{
    char key[16];
    plait_value backend;
    snprintf(key, sizeof key, "lock.%s", reaches[t.reach]);
    must(plait_setting_get(key, &backend) == PLAIT_OK, key);
    /* This loads it too, as a backend that is shared by forks needs. */
    must(plait_plugins_list(backend.text, learn_backend, &t) == PLAIT_OK, backend.text);
    must(plait_scope_capture(&scope) == PLAIT_OK, "capture");
    t.ledger = test_shared(sizeof *t.ledger);
    for (unsigned seat = 0; seat < t.processes; seat++)
        start(&t, seat);
    for (unsigned round = 0;; round++) {
        must(test_await(&t.ledger->entered, t.ledger->entered + 10), "nobody gets the lock");
        if (round == t.rounds)
            break;
        nap(0.001);
        disturb(&t);
    }
    for (unsigned seat = 0; seat < t.processes; seat++)
        end(&t, seat);
    plait_scope_free(scope);

    size_t excused = 0;
    const char *fault = judge(&t, &excused);
    static const char *const mixes[] = {"", " with readers", " with slots"};
    printf("%s%s%s: %u grants, %u kills, %zu taken from a stopped holder: %s\n", backend.text,
           mixes[t.mix], t.sabotaged ? " (sabotaged)" : "", t.ledger->entered, t.lives, excused,
           fault != NULL ? fault : "sound");
    fflush(stdout);
    return (fault != NULL) == t.sabotaged;
}

static bool run_mixes(trial t)
{
    bool passed = true;
    for (t.mix = WRITERS; t.mix <= WITH_SLOTS; t.mix++)
        passed &= run(t);
    return passed;
}

static bool run_with(const char *backend, trial t)
{
    test_push("lock.%s=%s", reaches[t.reach], backend);
    const bool passed = run_mixes(t);
    plait_pop();
    return passed;
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        const unsigned long rounds = argc > 2 ? strtoul(argv[2], NULL, 10) : 30;
        for (plait_reach reach = 0; reach <= PLAIT_REACH_CLUSTER; reach++)
            if (strcmp(argv[1], reaches[reach]) == 0 && rounds <= MOST_ROUNDS)
                return !run_mixes((trial){.reach = reach, .rounds = (unsigned)rounds});
        fputs("Usage: stress [workers|host|cluster [ROUNDS]]\n", stderr);
        return 2;
    }
    const char *directory = test_directory();
    test_push("lock.dir=%s lock.cluster_dir=%s lock.lease=100ms lock.poll_max=5ms "
              "dir.foreign_timeout=200ms",
              directory, directory);
    bool passed = true;
    for (const char *const *name = test_backends + 1; *name != NULL; name++)
        passed &= run_with(*name, (trial){.reach = PLAIT_REACH_WORKERS, .rounds = 60});
    passed &= run_with("flock", (trial){.reach = PLAIT_REACH_HOST, .rounds = 60});
    passed &= run_with("dir", (trial){.reach = PLAIT_REACH_CLUSTER, .rounds = 30});
    /* The witness can tell. */
    passed &=
        run_with("flock", (trial){.reach = PLAIT_REACH_HOST, .rounds = 30, .sabotaged = true});
    plait_pop();
    return !passed;
}
