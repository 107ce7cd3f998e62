/* How an isolated worker dies: by a fault, a timeout or exit, it first notes where. */
#include "worker/guard.h"

#include "base/error.h"
#include "base/global.h"
#include "common/clock.h"
#include "common/libc.h"
#include "common/process.h"
#include "common/thread.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* How long after its timeout an item is killed, if it blocks or catches the signal. */
#define GRACE_SECONDS 0.5
/* How long last words may take: on a damaged process they may never end. */
#define DYING_SECONDS 2.0
#define STANDARD_SIGNALS 32

static struct {
    pl_last_words *words;
    pid_t pid; /* a child that an item forks has our handlers, but is no worker */
    pl_signal_plan signals;
    int timeout_alarm;
    int kill_alarm;
    atomic_bool dying;
    uint64_t ignored; /* for a job's sake, as is `caught` */
    uint64_t caught;
    struct sigaction own_actions[STANDARD_SIGNALS];
} guard;

static bool in_worker(void)
{
    return guard.words != NULL && guard.pid == getpid();
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(signal, &action, NULL);
}

static void restore_default(int signal)
{
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

/* In a handler: the signal is fatal once the handler returns. */
static void die_by(int signal)
{
    restore_default(signal);
    raise(signal);
}

/* The first thread to die speaks for the process; any other waits for the end. */
static void begin_dying(void)
{
    static PL_THREAD_LOCAL bool speaking;
    if (!speaking && atomic_exchange(&guard.dying, true))
        for (;;)
            pause();
    speaking = true;
    if (guard.kill_alarm < 0)
        guard.kill_alarm = pl_alarm_new(SIGKILL);
    pl_alarm_set(guard.kill_alarm, DYING_SECONDS);
}

static void note_interrupted_frames(void)
{
    pl_trace_capture_last(guard.words->trace, &guard.words->trace_size, true);
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
    if (in_worker()) {
        begin_dying();
        guard.words->signal = signal;
        pl_with_sound_frame(info, context, note_interrupted_frames);
        /* A core dump takes as long as it takes. */
        pl_alarm_set(guard.kill_alarm, 0);
        pl_alarm_set(guard.timeout_alarm, 0);
    }
    die_by(signal);
}

static void on_timeout(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    /* It may be left over from an item that had it blocked, and finished after all. */
    if (!in_worker() || guard.words->deadline == 0 || pl_now() < guard.words->deadline)
        return;
    begin_dying();
    guard.words->timed_out = 1;
    note_interrupted_frames();
    raise(SIGKILL);
}

static bool is_from_terminal(int signal)
{
    return signal == SIGINT || signal == SIGQUIT || signal == SIGHUP || signal == SIGTSTP;
}

/* Whether the signal may have gone to the whole group, and the program does not die of it. */
static bool is_left_to_program(int signal, const siginfo_t *info)
{
    const bool sent = info->si_code == SI_USER || info->si_code == SI_QUEUE;
    if (!sent && !(info->si_code > 0 && is_from_terminal(signal)))
        return false;
    /* SIGINT even if it is not caught: the parent may be taking it with sigwait. */
    if ((guard.signals.taken & pl_signal_bit(signal)) != 0 ||
        (signal == SIGINT && info->si_pid != guard.pid))
        return true;
    return guard.signals.program != 0 &&
           (pl_signals_taken_by(guard.signals.program) & pl_signal_bit(signal)) != 0;
}

/* This is not SIG_IGN, which the programs that an item starts would inherit. A broken pipe counts
 * as sent, so an item gets EPIPE where the program would. */
static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    const int number = errno;
    if (!in_worker() || !is_left_to_program(signal, info))
        die_by(signal);
    errno = number;
}

static bool is_fault(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
           signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

static bool is_harmless(int signal)
{
    return signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH;
}

static void replace_handler(int signal)
{
    if (is_fault(signal)) {
        handle(signal, on_fault);
        return;
    }
    struct sigaction old;
    if (sigaction(signal, NULL, &old) != 0 || old.sa_handler == SIG_IGN)
        return;
    const bool caught = old.sa_handler != SIG_DFL;
    guard.signals.taken |= caught ? pl_signal_bit(signal) : 0;
    const bool taken = (guard.signals.taken & pl_signal_bit(signal)) != 0;
    /* With a handler, a worker that touched the terminal from the background would spin. */
    if (is_harmless(signal) || signal == SIGTTIN || signal == SIGTTOU) {
        if (caught)
            restore_default(signal);
    } else if (taken || signal == SIGINT || (guard.signals.program != 0 && signal != SIGTSTP)) {
        handle(signal, on_signal);
    }
}

/* The rest of exit runs against the clock, since it may need a lock that the fork left held. */
static bool begin_exit(void)
{
    if (!in_worker())
        return false;
    pl_guard_flush();
    begin_dying();
    pl_trace_capture_last(guard.words->trace, &guard.words->trace_size, false);
    return true;
}

static void leave_at_once(int status)
{
    if (!in_worker())
        return;
    pl_guard_flush();
    guard.words->status_unknown = status < 0;
    _exit(status);
}

static const pl_exit_hooks exit_hooks = {begin_exit, leave_at_once};

void pl_guard_flush(void)
{
    pl_streams_flush();
}

void pl_guard_prepare(void)
{
    pl_exit_prepare(&exit_hooks);
    pl_watch_forks();
    pl_trace_prepare();
    /* This only keeps the order of lines. What stays unwritten is dropped in the worker. */
    pl_if_unwritten(stdout, pl_flush_locked);
    pl_if_unwritten(stderr, pl_flush_locked);
}

static void take_over_output(void)
{
    if (pl_forks != 0)
        pl_streams_disown();
    else
        pl_streams_flush();
    /* One write a line: workers do not tear each other's, and a crash loses no earlier one. */
    static char lines[1 << 16];
    setvbuf(stdout, lines, _IOLBF, sizeof lines);
}

int pl_guard_begin(pl_last_words *words, pl_signal_plan signals)
{
    guard.words = words;
    guard.signals = signals;
    guard.pid = getpid();
    guard.timeout_alarm = guard.kill_alarm = -1;
    guard.ignored = guard.caught = 0;
    atomic_store(&guard.dying, false);
    take_over_output();
    if (!pl_exit_take_over(&exit_hooks))
        return pl_fail_memory();

    static _Alignas(64) char stack[1 << 17];
    if (sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) != 0)
        return pl_fail_errno(errno, "cannot give a worker a stack for signals");
    for (int signal = 1; signal < NSIG; signal++)
        replace_handler(signal);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    return PLAIT_OK;
}

static void do_nothing(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
}

void pl_guard_heed(uint64_t ignored, uint64_t caught)
{
    caught &= pl_signal_bit(SIGPIPE);
    const uint64_t changed = (ignored ^ guard.ignored) | (caught ^ guard.caught);
    for (int signal = 1; changed != 0 && signal < STANDARD_SIGNALS; signal++) {
        const uint64_t bit = pl_signal_bit(signal);
        if ((changed & bit) == 0 || is_fault(signal))
            continue;
        if (((guard.ignored | guard.caught) & bit) == 0)
            sigaction(signal, NULL, &guard.own_actions[signal]);
        if ((ignored & bit) != 0)
            sigaction(signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
        else if ((caught & bit) != 0)
            handle(signal, do_nothing);
        else
            sigaction(signal, &guard.own_actions[signal], NULL);
    }
    guard.ignored = ignored;
    guard.caught = caught;
}

uint64_t pl_guard_blockable(uint64_t signals, bool timed)
{
    for (int signal = 1; signal < NSIG; signal++)
        if (is_fault(signal) || (timed && signal >= STANDARD_SIGNALS))
            signals &= ~pl_signal_bit(signal);
    return signals;
}

static bool make_alarms(void)
{
    if (guard.kill_alarm < 0)
        guard.kill_alarm = pl_alarm_new(SIGKILL);
    if (guard.kill_alarm >= 0 && guard.timeout_alarm < 0) {
        int signal = 0;
        guard.timeout_alarm = pl_alarm_new_realtime(&signal);
        if (guard.timeout_alarm >= 0)
            handle(signal, on_timeout);
    }
    return guard.timeout_alarm >= 0;
}

int pl_guard_arm(double seconds)
{
    if (guard.words == NULL)
        return pl_fail(PLAIT_EUNSUPPORTED, "a timeout needs an isolated worker, and this is none");
    guard.words->deadline = pl_now() + seconds;
    if (make_alarms() && pl_alarm_set(guard.kill_alarm, seconds + GRACE_SECONDS) &&
        pl_alarm_set(guard.timeout_alarm, seconds))
        return PLAIT_OK;
    const int number = errno;
    pl_guard_disarm();
    return pl_fail_errno(number, "cannot set a timer for an item's timeout");
}

void pl_guard_disarm(void)
{
    if (guard.words == NULL || guard.words->deadline == 0)
        return;
    pl_alarm_set(guard.timeout_alarm, 0);
    pl_alarm_set(guard.kill_alarm, 0);
    guard.words->deadline = 0;
}
