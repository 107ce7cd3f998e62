/* Mixed jobs and lock cycles, with workers and holders killed at random, after which the process
 * must be no larger. Usage: soak [CYCLES] */
#include "hardening/random_job.h"
#include "support/support.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define REPORTS 10U

typedef struct footprint {
    size_t heap_kib;
    size_t resident_kib;
    size_t fds;
    size_t threads;
    size_t zombies;
} footprint;

static footprint measure(void)
{
    malloc_trim(0);
    footprint now = {mallinfo2().uordblks / 1024, 0, test_fd_count(), test_thread_count(), 0};
    char text[128];
    FILE *file = fopen("/proc/self/statm", "r");
    if (file == NULL || fgets(text, sizeof text, file) == NULL)
        abort();
    fclose(file);
    char *second = NULL;
    strtoul(text, &second, 10);
    now.resident_kib = strtoul(second, NULL, 10) * (size_t)getpagesize() / 1024;
    siginfo_t ended = {0};
    waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT | __WALL);
    now.zombies = ended.si_pid != 0;
    return now;
}

static bool die_holding(plait_lock *lock)
{
    const pid_t child = fork();
    if (child == 0) {
        if (plait_lock_acquire(lock, 60) == PLAIT_OK)
            raise(SIGKILL);
        _exit(EXIT_FAILURE);
    }
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFSIGNALED(status);
}

static bool lock_cycle(uint64_t *state)
{
    static const plait_reach reaches[] = {PLAIT_REACH_WORKERS, PLAIT_REACH_HOST,
                                          PLAIT_REACH_CLUSTER};
    static uint64_t tokens[3];
    const uint64_t kind = random_below(state, 3);
    plait_lock *lock = NULL;
    bool good = plait_lock_open(&lock, "soak", reaches[kind]) == PLAIT_OK &&
                (random_below(state, 20) != 0 || die_holding(lock)) &&
                plait_lock_acquire(lock, 60) == PLAIT_OK && plait_lock_token(lock) > tokens[kind];
    if (good) {
        tokens[kind] = plait_lock_token(lock);
        good = plait_lock_release(lock) == PLAIT_OK;
    }
    if (!good)
        fprintf(stderr, "a lock cycle failed: %s\n", plait_last_error()->message);
    plait_lock_close(lock);
    return good;
}

int main(int argc, char **argv)
{
    if (plait_is_worker())
        return plait_serve();
    const uint64_t step = (argc > 1 ? strtoull(argv[1], NULL, 10) : 100000) / REPORTS;
    const char *directory = test_directory();
    test_push("lock.dir=%s lock.cluster_dir=%s", directory, directory);
    uint64_t state = 0;
    footprint settled = {0};
    footprint now = {0};
    for (uint64_t report = 1; report <= REPORTS; report++) {
        for (uint64_t cycle = (report - 1) * step; cycle < report * step; cycle++)
            if (!random_job_run(cycle, 200, true) || !lock_cycle(&state))
                return EXIT_FAILURE;
        now = measure();
        settled = report <= 2 ? now : settled;
        printf("%" PRIu64 " cycles: heap %zu KiB, resident %zu KiB, %zu descriptors, %zu threads, "
               "%zu zombies\n",
               report * step, now.heap_kib, now.resident_kib, now.fds, now.threads, now.zombies);
        fflush(stdout);
    }
    /* The margins are what pools of up to five workers may hold or not at any one time. */
    const bool flat =
        now.heap_kib <= settled.heap_kib + 256 && now.resident_kib <= settled.resident_kib + 4096 &&
        now.fds <= settled.fds + 16 && now.threads <= settled.threads + 10 && now.zombies == 0;
    puts(flat ? "flat" : "GREW");
    return flat ? EXIT_SUCCESS : EXIT_FAILURE;
}
