/* Kills a program of many jobs at random moments, until a run gets through. Every job must then
 * have the results of an unbroken run, and no item that was recorded may have run again.
 *
 * Usage: kills.test [KILLS [SEED]] */
#include "jobs.h"

#include "support/children.h"

#define ITEMS 300U

static uint64_t expected[SHAPES][ITEMS];

static int program(void *unused)
{
    (void)unused;
    for (shape kind = 0; kind < SHAPES; kind++) {
        trial *job = trial_new(kind, ITEMS);
        OK(trial_run(job));
        CHECK(memcmp(job->out, expected[kind], sizeof expected[kind]) == 0);
    }
    return 0;
}

static void add_recorded(const plait_journal_job *job, void *total)
{
    /* A stream's automatic batch may run an item again, for the sake of its neighbours. */
    CHECK(job->recorded <= ITEMS || job->seed == trial_new(AUTO_STREAM, 0)->seed);
    *(uint64_t *)total += job->recorded;
}

static uint64_t recorded(const char *directory)
{
    uint64_t total = 0;
    OK(plait_journal_list(scratch_path(directory), add_recorded, &total, NULL));
    return total;
}

/* Returns whether the kill came in time. */
static bool run_and_kill(unsigned *seed, size_t backends)
{
    CHECK(test_push("backend=%s workers=%d", test_backends[(size_t)rand_r(seed) % backends],
                    1 + rand_r(seed) % 3));
    const pid_t child = child_start(program, NULL);
    plait_pop();
    test_pause(rand_r(seed) % 20000 * 1e-6);
    const int status = child_end(child, SIGKILL);
    CHECK(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    return status != 0;
}

int main(int argc, char **argv)
{
    const unsigned long wanted = argc > 1 ? strtoul(argv[1], NULL, 10) : 60;
    unsigned seed = argc > 2 ? (unsigned)strtoul(argv[2], NULL, 10) : (unsigned)getpid();
    printf("seed %u\n", seed);
    fflush(stdout);
    OK(plait_push("backend=serial"));
    for (shape kind = 0; kind < SHAPES; kind++) {
        trial *job = trial_new(kind, ITEMS);
        OK(trial_run(job));
        memcpy(expected[kind], job->out, sizeof expected[kind]);
    }
    size_t backends = 0;
    while (test_backends[backends] != NULL)
        backends++;

    item_seconds = 1e-5;
    unsigned long kills = 0;
    unsigned long useful = 0;
    for (unsigned round = 0; kills < wanted || useful == 0; round++) {
        char directory[16];
        snprintf(directory, sizeof directory, "%u", round);
        make_directory(directory);
        use_journal(directory);
        for (unsigned run = 0; run < 30 && run_and_kill(&seed, backends); run++)
            kills++;
        useful += recorded(directory) > 0;
        CHECK(in_child(program, NULL) == 0);
        const uint64_t total = recorded(directory);
        CHECK(total >= (uint64_t)SHAPES * ITEMS);
        CHECK(in_child(program, NULL) == 0 && recorded(directory) == total);
        plait_pop();
    }
    printf("%lu kills\n", kills);
    return 0;
}
