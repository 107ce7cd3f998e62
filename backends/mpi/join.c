/* Starts or joins MPI in plait_is_worker, and leaves it when the program ends. */
#include "module.h"

#include "common/fd.h"

#include <limits.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* MPI must end on the thread that started it, and any thread may call exit. So it starts on one of
 * ours, which also lets us stop waiting for a start that other ranks never join. */
static struct {
    pthread_t thread;
    bool running;
    atomic_bool started;
    int result;
    int level;
    sem_t finish;
} runtime;

/* Ends Plait's part. False if some rank may never come to MPI_Finalize. */
static bool part(bool finalizing)
{
    static bool agreed;
    if (!mpi_world_enter())
        return true;
    /* Any thread may call exit, while the program's own is in a call to MPI. */
    if (mpi_world.failure == PLAIT_OK && (finalizing || mpi_world_may_call())) {
        if (mpi_world.rank == 0)
            mpi_deal_cancel_all();
        agreed = mpi_world.rank == 0 ? mpi_ranks_stop() : mpi_serve_leave();
        if (agreed && runtime.running) {
            sem_post(&runtime.finish);
            pthread_join(runtime.thread, NULL);
        }
        mpi_world_break(PLAIT_ESTATE, "the mpi backend cannot be used after exit or MPI_Finalize");
    }
    const bool parted = agreed;
    mpi_world_unlock();
    return parted;
}

/* If the ranks do not agree, this one ends without MPI_Finalize, and the launcher ends them all. */
static void leave(void)
{
    part(false);
}

/* The program is in MPI_Finalize already, where it would wait for ever for a rank that is stuck. */
static int leave_at_finalize(MPI_Comm comm, int key, void *value, void *context)
{
    (void)comm, (void)key, (void)value, (void)context;
    if (part(true))
        return MPI_SUCCESS;
    fprintf(stderr, "plait: ending the run in MPI_Finalize: %s\n", mpi_world.failure_text);
    fflush(NULL);
    return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static void *run_mpi(void *unused)
{
    runtime.result = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &runtime.level);
    runtime.started = true;
    (void)PL_RETRY(sem_wait(&runtime.finish));
    MPI_Finalize();
    return unused;
}

/* The first of these variables that holds a number, or -1. */
static int launcher_number(const char *const *names)
{
    for (; *names != NULL; names++) {
        const char *text = getenv(*names);
        char *end = NULL;
        const long number = text != NULL ? strtol(text, &end, 10) : -1;
        if (number >= 0 && number <= INT_MAX && end != text && *end == '\0')
            return (int)number;
    }
    return -1;
}

static int too_late(void)
{
    return mpi_world_break(PLAIT_ETIMEOUT,
                           "not every rank called plait_is_worker within %g s (mpi.timeout); each "
                           "needs mpi in its backend setting, as with \"mpirun -x PLAIT_BACKEND\"",
                           mpi_world.timeout);
}

static int alone(void)
{
    return mpi_world_break(PLAIT_EBACKEND,
                           "the mpi backend has only one rank, and rank 0 runs no items; %s",
                           HOW_TO_LAUNCH);
}

/* Without a launcher MPI would start daemons of its own, only to find itself alone. */
static int start_mpi(double deadline)
{
    static const char *const ranks[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PMI_ID",
                                        NULL};
    static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", NULL};
    static const char *const slurm_rank[] = {"SLURM_PROCID", NULL};
    static const char *const slurm_size[] = {"SLURM_STEP_NUM_TASKS", NULL};
    int rank = launcher_number(ranks);
    int size = launcher_number(sizes);
    /* Slurm's variables come last, since another launcher may run inside a step of one task. */
    if (rank < 0) {
        size = launcher_number(slurm_size);
        rank = size > 0 ? launcher_number(slurm_rank) : -1;
    }
    if (rank < 0)
        return mpi_world_break(PLAIT_EBACKEND, "the mpi backend found no MPI launcher; %s",
                               HOW_TO_LAUNCH);
    if (size == 1)
        return alone();
    mpi_world.rank = rank;

    sem_init(&runtime.finish, 0, 0);
    const int code = mpi_host->thread_start(&runtime.thread, run_mpi, NULL);
    if (code != PLAIT_OK)
        return mpi_world_break(code, "cannot start MPI: %s", mpi_host->last_error()->message);
    runtime.running = true;
    while (!runtime.started) {
        if (mpi_host->now() > deadline)
            return too_late();
        mpi_wire_sleep(1e-3);
    }
    if (runtime.result != MPI_SUCCESS)
        return mpi_world_break(PLAIT_EBACKEND, "MPI_Init_thread failed with code %d",
                               runtime.result);
    if (runtime.level < MPI_THREAD_SERIALIZED)
        return mpi_world_break(PLAIT_EUNSUPPORTED,
                               "this MPI library lacks MPI_THREAD_SERIALIZED, which Plait needs");
    MPI_Comm_size(MPI_COMM_WORLD, &mpi_world.size);
    if (mpi_world.size == 1 && (size > 1 || rank > 0))
        return mpi_world_break(
            PLAIT_EBACKEND, "the launcher started several ranks, but MPI sees one; use the mpirun "
                            "of the MPI that Plait was built with, or srun's --mpi option");
    return PLAIT_OK;
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF. */
static int share_mpi(void)
{
    int key = 0;
    MPI_Query_thread(&mpi_world.thread_level);
    const int code = mpi_world_check(
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leave_at_finalize, &key, NULL),
        "MPI_Comm_create_keyval");
    if (code != PLAIT_OK)
        return code;
    return mpi_world_check(MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL), "MPI_Comm_set_attr");
}

static int copy_communicator(double deadline)
{
    MPI_Request request = MPI_REQUEST_NULL;
    const double began = mpi_host->now();
    int code =
        mpi_world_check(MPI_Comm_idup(MPI_COMM_WORLD, &mpi_world.comm, &request), "MPI_Comm_idup");
    for (int done = 0; code == PLAIT_OK;) {
        code = mpi_world_check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Comm_idup");
        if (code == PLAIT_OK && done)
            return mpi_world_check(MPI_Comm_set_errhandler(mpi_world.comm, MPI_ERRORS_RETURN),
                                   "MPI_Comm_set_errhandler");
        if (mpi_host->now() > deadline)
            return too_late();
        mpi_wire_sleep(mpi_wire_nap(began, true));
    }
    return code;
}

/* A failure is kept for the first job or plait_serve, which can report it. */
static void join(void)
{
    plait_value timeout;
    int started = 0;
    int ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (ended) {
        mpi_world_break(PLAIT_ESTATE, "plait_is_worker was first called after MPI_Finalize");
        return;
    }
    const int code = mpi_host->setting("mpi.timeout", &timeout);
    if (code != PLAIT_OK) {
        mpi_world_break(code, "%s", mpi_host->last_error()->message);
        return;
    }
    mpi_world.timeout = timeout.seconds;
    const double deadline = mpi_host->now() + timeout.seconds;
    if (!started && start_mpi(deadline) != PLAIT_OK)
        return;
    MPI_Comm_rank(MPI_COMM_WORLD, &mpi_world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &mpi_world.size);
    if (mpi_world.size == 1) {
        alone();
        return;
    }
    if ((started && share_mpi() != PLAIT_OK) || copy_communicator(deadline) != PLAIT_OK)
        return;
    if (atexit(leave) != 0 || (mpi_world.rank == 0 && mpi_ranks_start() != PLAIT_OK))
        mpi_world_break(PLAIT_ENOMEM, "out of memory while starting the mpi backend");
}

int mpi_is_worker(void)
{
    static bool asked;
    if (!mpi_world_adopt())
        return 0;
    if (mpi_world_enter()) {
        if (!asked)
            join();
        asked = true;
        mpi_world_unlock();
    }
    return mpi_world.rank > 0;
}
