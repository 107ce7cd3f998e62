#include "common/process.h"

#include <stdint.h>
#include <stdio_ext.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

/* glibc exports these, and has no header for them. */
extern void *__dso_handle;
int __cxa_thread_atexit_impl(void (*hook)(void *), void *argument, void *object);
void _IO_list_lock(void);
void _IO_list_unlock(void);
void *_IO_iter_begin(void);
void *_IO_iter_end(void);
void *_IO_iter_next(void *at);
FILE *_IO_iter_file(void *at);

int pl_alarm_new(int signal)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal};
    event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
    int alarm = -1;
    return syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &alarm) == 0 ? alarm : -1;
}

bool pl_alarm_set(int alarm, double seconds)
{
    const double bounded = seconds < 1e9 ? seconds : 1e9;
    struct itimerspec when = {.it_value.tv_sec = (time_t)bounded};
    when.it_value.tv_nsec = (long)((bounded - (double)when.it_value.tv_sec) * 1e9);
    if (seconds > 0 && when.it_value.tv_nsec == 0)
        when.it_value.tv_nsec = 1;
    return syscall(SYS_timer_settime, alarm, 0, &when, NULL) == 0;
}

void pl_with_sound_frame(const siginfo_t *info, void *context, void (*body)(void))
{
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    const mcontext_t saved = *machine;
    if (info->si_signo == SIGSEGV && info->si_code > 0) {
#if defined(__x86_64__)
        if (machine->gregs[REG_RIP] == (greg_t)info->si_addr) {
            machine->gregs[REG_RIP] = *(const greg_t *)machine->gregs[REG_RSP] - 1;
            machine->gregs[REG_RSP] += 8;
        }
#elif defined(__aarch64__)
        if (machine->pc == (uintptr_t)info->si_addr)
            machine->pc = machine->regs[30] - 4;
#endif
    }
    body();
    *machine = saved;
}

bool pl_before_exit(void (*hook)(void *))
{
    return __cxa_thread_atexit_impl(hook, NULL, &__dso_handle) == 0;
}

void pl_if_unwritten(FILE *stream, void (*visit)(FILE *stream))
{
    if (ftrylockfile(stream) != 0)
        return;
    if (__fwriting(stream) != 0 && __fpending(stream) > 0)
        visit(stream);
    funlockfile(stream);
}

void pl_each_unwritten_stream(void (*visit)(FILE *stream))
{
    _IO_list_lock();
    for (void *at = _IO_iter_begin(); at != _IO_iter_end(); at = _IO_iter_next(at))
        pl_if_unwritten(_IO_iter_file(at), visit);
    _IO_list_unlock();
}
