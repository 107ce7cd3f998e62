/* plait lock NAME -- COMMAND: holds the lock while the command runs. */
#include "lock.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

static plait_cancel *cancel;
static volatile sig_atomic_t interruption;
static atomic_bool in_doubt;

static void interrupt(int signal)
{
    interruption = signal;
    plait_cancel_trigger(cancel);
}

/* A wait that ends in good order leaves no dead waiter in a queue. */
static void catch_signals(void)
{
    for (size_t i = 0; i < COUNT(forwarded); i++) {
        struct sigaction before;
        if (sigaction(forwarded[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(forwarded[i], &(struct sigaction){.sa_handler = interrupt}, NULL);
    }
}

static void on_trouble(const plait_error *why, void *context)
{
    (void)context;
    if (why->code == PLAIT_EBACKEND)
        return;
    atomic_store(&in_doubt, true);
    kill(getpid(), SIGCHLD);
}

/* The terminal sends these to the command itself. */
static bool from_keyboard(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && (info->si_signo == SIGINT || info->si_signo == SIGQUIT);
}

static int supervise(plait_lock *lock, pl_child *warden, bool *lost)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < COUNT(forwarded); i++)
        sigaddset(&awaited, forwarded[i]);
    while (!pl_child_ended(warden)) {
        if (!*lost && atomic_exchange(&in_doubt, false) && plait_lock_check(lock) != PLAIT_OK) {
            *lost = true;
            lock_warden_stop(warden);
            cli_fail("stopping the command: %s", plait_last_error()->message);
        }
        siginfo_t info;
        if (sigwaitinfo(&awaited, &info) < 0 || info.si_signo == SIGCHLD)
            continue;
        interruption = info.si_signo;
        if (!from_keyboard(&info))
            lock_warden_forward(warden, info.si_signo);
    }
    return pl_status_for_shell(pl_child_reap(warden));
}

static int run_command(plait_lock *lock, char **command, bool *lost)
{
    char token[24];
    snprintf(token, sizeof token, "%" PRIu64, plait_lock_token(lock));
    char slot[12];
    snprintf(slot, sizeof slot, "%d", plait_lock_slot(lock));
    /* A plain lock leaves alone the slot of an outer one. */
    const char *const environment[] = {"PLAIT_LOCK_TOKEN", token,
                                       slot[0] != '-' ? "PLAIT_LOCK_SLOT" : NULL, slot, NULL};
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask);
    int status = 128 + interruption;
    if (interruption == 0) {
        const bool ignored = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
        pl_child warden;
        const bool started = lock_warden_start(&warden, command, environment, &mask, ignored);
        /* Job control applies to us as it does to the command. */
        sigdelset(&all, SIGTSTP);
        sigdelset(&all, SIGTTIN);
        sigdelset(&all, SIGTTOU);
        pthread_sigmask(SIG_SETMASK, &all, NULL);
        status = started ? supervise(lock, &warden, lost)
                         : cli_fail("cannot start %s: %s", command[0], strerror(errno));
    }
    sigaddset(&mask, SIGPIPE);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return status;
}

static int hold_and_run(plait_lock *lock, const lock_request *request)
{
    plait_lock_on_trouble(lock, on_trouble, NULL);
    catch_signals();
    int code = request->shared
                   ? plait_lock_acquire_shared_cancellable(lock, request->timeout, cancel)
                   : plait_lock_acquire_cancellable(lock, request->timeout, cancel);
    if (code == PLAIT_ECANCELLED)
        return 128 + interruption;
    if (code != PLAIT_OK) {
        cli_fail("%s", plait_last_error()->message);
        return code == PLAIT_ETIMEOUT ? LOCK_EXIT_BUSY : CLI_FAILED;
    }
    bool lost = false;
    const int status = run_command(lock, request->command, &lost);
    code = plait_lock_release(lock);
    if (code != PLAIT_OK && !lost)
        cli_fail("%s", plait_last_error()->message);
    return lost || code == PLAIT_ELOST ? LOCK_EXIT_LOST : status;
}

int lock_run(const lock_request *request)
{
    PLAIT_SCOPE("log?=warning");
    plait_lock *lock = NULL;
    const bool ready = plait_cancel_new(&cancel) == PLAIT_OK &&
                       lock_open(&lock, request, request->reach) == PLAIT_OK;
    const int status =
        ready ? hold_and_run(lock, request) : cli_fail("%s", plait_last_error()->message);
    plait_lock_close(lock);
    /* A shell ends its loop on Ctrl-C only if we die of it. */
    if (interruption == SIGINT && status == 128 + SIGINT) {
        signal(SIGINT, SIG_DFL);
        raise(SIGINT);
    }
    return status;
}
