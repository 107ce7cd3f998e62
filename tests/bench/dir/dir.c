/* dir.bench takeover|cycle PATH, with the default settings. */
#include "bench.h"

#include <plait.h>

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TAKEOVERS = 5, CYCLES = 500 };

/* By then the waiter's pauses have grown to their longest. */
#define HOLD_MICROSECONDS 300000

static double take_over(plait_lock *lock, volatile double *killed_at)
{
    int held[2];
    char byte = 0;
    BENCH_CHECK(pipe(held) == 0, "pipe: %s", strerror(errno));
    const pid_t holder = fork();
    BENCH_CHECK(holder >= 0, "fork: %s", strerror(errno));
    if (holder == 0) {
        BENCH_OK(plait_lock_acquire(lock, 10));
        BENCH_CHECK(write(held[1], &byte, 1) == 1, "write: %s", strerror(errno));
        usleep(HOLD_MICROSECONDS);
        *killed_at = bench_now();
        raise(SIGKILL);
    }
    close(held[1]);
    BENCH_CHECK(read(held[0], &byte, 1) == 1, "the holder did not get the lock");
    close(held[0]);
    BENCH_OK(plait_lock_acquire(lock, 10));
    const double delay = bench_now() - *killed_at;
    BENCH_CHECK(plait_lock_takeover(lock) != NULL, "the lock was not taken over");
    BENCH_OK(plait_lock_release(lock));
    waitpid(holder, NULL, 0);
    return delay;
}

static double worst_takeover(plait_lock *lock)
{
    double *killed_at =
        mmap(NULL, sizeof *killed_at, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    BENCH_CHECK(killed_at != MAP_FAILED, "mmap: %s", strerror(errno));
    double worst = 0;
    for (int i = 0; i < TAKEOVERS; i++) {
        const double delay = take_over(lock, killed_at);
        worst = delay > worst ? delay : worst;
    }
    return worst;
}

static double mean_cycle(plait_lock *lock)
{
    const double began = bench_now();
    for (int i = 0; i < CYCLES; i++) {
        BENCH_OK(plait_lock_acquire(lock, 0));
        BENCH_OK(plait_lock_release(lock));
    }
    return (bench_now() - began) / CYCLES;
}

int main(int argc, char **argv)
{
    plait_lock *lock = NULL;
    BENCH_CHECK(argc == 3, "usage: %s takeover|cycle PATH", argv[0]);
    BENCH_OK(plait_lock_open(&lock, argv[2], PLAIT_REACH_CLUSTER));
    const double result =
        strcmp(argv[1], "takeover") == 0 ? worst_takeover(lock) * 1e3 : mean_cycle(lock) * 1e6;
    plait_lock_close(lock);
    return bench_report(result);
}
