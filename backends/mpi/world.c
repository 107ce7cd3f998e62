/* This process's place among the ranks, and the lock around MPI. */
#include "module.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

const plait_host *mpi_host;
struct mpi_world mpi_world = {.thread_level = MPI_THREAD_MULTIPLE};

static pthread_mutex_t mutex;
static _Atomic pid_t member; /* the process that first asked for its rank */

/* It checks errors, since exit may be called from a signal handler that interrupts its holder. */
static void make_mutex(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

bool mpi_world_adopt(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_mutex);
    pid_t first = 0;
    return atomic_compare_exchange_strong(&member, &first, getpid()) || first == getpid();
}

bool mpi_world_enter(void)
{
    return member == getpid() && pthread_mutex_lock(&mutex) == 0;
}

int mpi_world_break(int code, const char *format, ...)
{
    if (mpi_world.failure == PLAIT_OK) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(mpi_world.failure_text, sizeof mpi_world.failure_text, format, arguments);
        va_end(arguments);
        mpi_world.failure = code;
    }
    return mpi_host->fail(mpi_world.failure, "%s", mpi_world.failure_text);
}

int mpi_world_check(int result, const char *call)
{
    if (result == MPI_SUCCESS)
        return PLAIT_OK;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(result, text, &length);
    return mpi_world_break(PLAIT_EBACKEND, "%s failed on rank %d: %s", call, mpi_world.rank, text);
}

int mpi_world_lock(void)
{
    const pid_t pid = member;
    if (pid == 0)
        return mpi_host->fail(
            PLAIT_EBACKEND,
            "the mpi backend has no workers: begin main with \"if (plait_is_worker()) return "
            "plait_serve();\", have mpi in the backend setting by then, and " HOW_TO_LAUNCH);
    if (pid != getpid())
        return mpi_host->fail(PLAIT_EUNSUPPORTED,
                              "the mpi backend cannot be used in a forked child, since MPI stays "
                              "with the parent; choose another backend there");
    if (pthread_mutex_lock(&mutex) != 0)
        return mpi_host->fail(PLAIT_EDEADLOCK, "the mpi backend was called from within itself");
    if (mpi_world.failure == PLAIT_OK)
        return PLAIT_OK;
    pthread_mutex_unlock(&mutex);
    return mpi_host->fail(mpi_world.failure, "%s", mpi_world.failure_text);
}

void mpi_world_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

bool mpi_world_may_call(void)
{
    int allowed = mpi_world.thread_level == MPI_THREAD_MULTIPLE;
    if (!allowed)
        MPI_Is_thread_main(&allowed);
    return allowed;
}

int mpi_world_check_thread(void)
{
    if (mpi_world.thread_level == MPI_THREAD_SINGLE)
        return mpi_host->fail(PLAIT_EUNSUPPORTED,
                              "the program started MPI with MPI_THREAD_SINGLE; ask MPI_Init_thread "
                              "for MPI_THREAD_FUNNELED, or for MPI_THREAD_MULTIPLE to use futures "
                              "or other threads");
    if (mpi_world_may_call())
        return PLAIT_OK;
    return mpi_host->fail(
        PLAIT_EUNSUPPORTED,
        "the program's MPI serves only the thread that started it; ask "
        "MPI_Init_thread for MPI_THREAD_MULTIPLE to use futures or other threads");
}
