/* Service managers signal every process of a worker. The executor then lets its monitor decide; but
 * it still dies of a signal that is for it alone. A handler, unlike a mask or SIG_IGN, is not
 * passed on to the programs that items start. */
#include "worker.h"

#include <errno.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

/* The monitor's signal may be sent after ours. */
enum { PATIENCE_MS = 1000 };

static const remote_shared *watched;
static pid_t executor;
static struct sigaction replaced[NSIG];

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    const int number = errno;
    const bool from_outside = getpid() == executor && info->si_pid != executor;
    for (int i = 0; from_outside && i < PATIENCE_MS && !atomic_load(&watched->signalled); i++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    if (!from_outside || !atomic_load(&watched->signalled)) {
        sigaction(signal, &replaced[signal], NULL);
        raise(signal);
    }
    errno = number;
}

void remote_shelter(const remote_shared *shared, int signal)
{
    watched = shared;
    executor = getpid();
    const struct sigaction action = {.sa_sigaction = on_signal,
                                     .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(signal, &action, &replaced[signal]);
}
