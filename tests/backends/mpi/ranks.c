/* ranks SCENARIO: one program for every rank. ranks.sh starts it, in a scratch directory. It exits
 * with 1 and the message if Plait gives an error, and with 2 if a check fails. */
#include "ranks.h"

#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static int status_of(int code)
{
    if (code != PLAIT_OK)
        fprintf(stderr, "%s\n", plait_last_error()->message);
    return code != PLAIT_OK;
}

static int serve(void)
{
    const int status = plait_serve();
    printf("served: %d\n", status);
    return status;
}

static int nothing(void)
{
    return 0;
}

static int one_job(void)
{
    return status_of(map_squares(100));
}

static int exit_early(void)
{
    exit(3);
}

static int hang(void)
{
    return pause();
}

static void *exit_once_started(void *unused)
{
    await_file("started");
    exit(unlink("started") != 0);
    return unused;
}

static int exit_during_job(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, exit_once_started, NULL) == 0);
    CHECK(plait_map(&(plait_job){.fn = await_cancel, .count = 1}) != PLAIT_OK);
    return hang();
}

static int end_rank(const plait_call *call)
{
    if (*(const bool *)call->arg)
        raise(SIGKILL);
    exit(0);
}
PLAIT_TASK(end_rank);

static int end_a_rank(bool crash)
{
    return status_of(
        plait_map(&(plait_job){.fn = end_rank, .count = 1, .arg = &crash, .arg_size = 1}));
}

static int item_crashes(void)
{
    return end_a_rank(true);
}

static int item_exits(void)
{
    return end_a_rank(false);
}

static void *map_on_refused_thread(void *unused)
{
    CHECK(map_squares(10) == PLAIT_EUNSUPPORTED && SAID("MPI_THREAD_MULTIPLE"));
    return unused;
}

static int funneled(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, map_on_refused_thread, NULL) == 0);
    pthread_join(thread, NULL);
    return one_job();
}

/* The module's calls come here first. */
int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    int level = 0;
    int is_main = 0;
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    if (level == MPI_THREAD_FUNNELED && !is_main)
        _exit(2);
    return PMPI_Iprobe(source, tag, comm, flag, status);
}

static void *exit_at_once(void *unused)
{
    exit_early();
    return unused;
}

static int exit_on_another_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, exit_at_once, NULL) == 0);
    return hang();
}

static int multiple(void)
{
    check_callers();
    return 0;
}

enum { PLAITS_MPI = -1 };

typedef struct scenario {
    const char *name;
    int (*first)(void);
    int (*others)(void); /* NULL if the program never asks whether it is a worker */
    int level;           /* at which the program starts MPI */
} scenario;

static const scenario scenarios[] = {
    {"jobs", run_jobs, plait_serve, PLAITS_MPI},
    {"huge", run_huge, plait_serve, PLAITS_MPI},
    {"one-job", one_job, serve, PLAITS_MPI},
    {"no-jobs", nothing, serve, PLAITS_MPI},
    {"exit-early", exit_early, serve, PLAITS_MPI},
    {"exit-during-job", exit_during_job, serve, PLAITS_MPI},
    {"item-crashes", item_crashes, serve, PLAITS_MPI},
    {"item-exits", item_exits, serve, PLAITS_MPI},
    {"never-asks", one_job, NULL, PLAITS_MPI},
    {"workers-map", one_job, one_job, PLAITS_MPI},
    {"workers-leave", one_job, nothing, PLAITS_MPI},
    {"workers-hang", one_job, hang, PLAITS_MPI},
    {"own-multiple", multiple, serve, MPI_THREAD_MULTIPLE},
    {"own-funneled", funneled, serve, MPI_THREAD_FUNNELED},
    {"own-hang", one_job, hang, MPI_THREAD_FUNNELED},
    {"own-exit", exit_on_another_thread, serve, MPI_THREAD_FUNNELED},
    {"own-single", one_job, serve, MPI_THREAD_SINGLE},
};

static int play(const scenario *chosen)
{
    return chosen->others != NULL && plait_is_worker() ? chosen->others() : chosen->first();
}

/* A message of the program's own is in flight throughout, and Plait must leave it alone. */
static int play_in_own_mpi(const scenario *chosen)
{
    int level = 0;
    int rank = 0;
    int number = 42;
    MPI_Init_thread(NULL, NULL, chosen->level, &level);
    CHECK(level == chosen->level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        MPI_Send(&number, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    const int status = play(chosen);
    if (rank == 1) {
        number = 0;
        MPI_Recv(&number, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(number == 42);
    }
    MPI_Finalize();
    CHECK(map_squares(1) == PLAIT_ESTATE && SAID("MPI_Finalize"));
    return status;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0)
            return scenarios[i].level == PLAITS_MPI ? play(&scenarios[i])
                                                    : play_in_own_mpi(&scenarios[i]);
    fprintf(stderr, "no such scenario\n");
    return 2;
}
