/* Makes calls of the latest chunk again, in a sandboxed fork of the worker. */
#include "module.h"

#include "common/child.h"
#include "common/errors.h"
#include "common/size.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define QUIET "progress=off observers=\"\" journal=\"\" "
#define ROOM_TO_EMIT ((size_t)1 << 30)
#define STALE_STACK 4096
#define ROUNDS 16U
/* Slow items get fewer rounds. */
#define FEWEST_ROUNDS 6U
#define ROUNDS_SECONDS 5.0

/* These are not arguments, so that no register tells one way of replaying from another: an item
 * may copy a register's old value into its padding. */
static replay current;
static report *made;
/* The calls' `out`, at one address in every replay. */
static list work;

static outcome *outcome_at(size_t call)
{
    return &made->calls[call - current.from];
}

static void keep_result(size_t call, plait_bytes emitted)
{
    static size_t used;
    const logged *entry = call_at(call);
    const plait_bytes result =
        verify.emits ? emitted : (plait_bytes){work.data + entry->offset, entry->size};
    if (result.size > made->room - used) {
        outcome_at(call)->state = NOT_RUN;
        return;
    }
    if (result.size > 0)
        memcpy(made->bytes + used, result.data, result.size);
    *outcome_at(call) = (outcome){PASSED, used, result.size};
    used += result.size;
}

plait_call verify_call_again(size_t number)
{
    plait_call call = call_at(number)->call;
    if (call.out != NULL)
        call.out = work.data + call_at(number)->offset;
    if (verify.in_place)
        call.in = call.out;
    return call;
}

UNCHECKED __attribute__((noinline)) static void spoil_stack(void)
{
    char below[STALE_STACK];
    memset(below, current.stale, sizeof below);
    __asm__ volatile("" : : "r"(below) : "memory");
}

/* The function's frame must start within what was spoilt, and so below that function's own. */
UNCHECKED __attribute__((noinline)) static int call_deeper(const plait_call *call)
{
    char gap[STALE_STACK / 16];
    const int value = verify.spec->fn(call);
    __asm__ volatile("" : : "r"(gap) : "memory");
    return value;
}

static int stand_in(const plait_call *outer)
{
    plait_call call = verify_call_again(outer->index);
    call.internal = outer->internal;
    if (!call_at(outer->index)->passed && current.ends == NULL)
        return 0;
    outcome_at(outer->index)->state = DIED;
    spoil_stack();
    const int value = call_deeper(&call);
    if (current.ends != NULL && current.ends(current.context))
        _exit(0);
    outcome_at(outer->index)->state = FAILED;
    if (value == 0 && !verify.emits && !current.sealed)
        keep_result(outer->index, (plait_bytes){0});
    return value;
}

static plait_bytes *room_for_emitted(size_t count)
{
    static list room;
    room.size = 0;
    const size_t size = count * sizeof(plait_bytes);
    return verify.emits ? memset(verify_grow(&room, size), 0, size) : NULL;
}

/* A job of ours gives the calls what plait_emit, plait_seed and plait_fail need. */
static void run_here(void)
{
    list status = {0};
    const size_t count = current.to - current.from;
    const plait_job job = {.fn = stand_in,
                           .first_index = current.from,
                           .count = count,
                           .out_bytes = room_for_emitted(count),
                           .status = verify_grow(&status, count * sizeof(int)),
                           .seed = verify.spec->seed,
                           .keep_going = 1};
    const int code = verify_host->map(&job, sizeof job);
    if (code != PLAIT_OK && code != PLAIT_EFAILED)
        snprintf(made->trouble, sizeof made->trouble, "%s", verify_host->last_error()->message);
    for (size_t i = 0; verify.emits && i < count; i++)
        if (job.status[i] == PLAIT_OK && call_at(current.from + i)->passed)
            keep_result(current.from + i, job.out_bytes[i]);
}

static int never_combine(const plait_call *call)
{
    return call == NULL;
}

/* Whether one job can make this call after the one before it. */
static bool follows(size_t number, size_t batch)
{
    const plait_call before = verify_call_again(number - 1);
    const plait_call call = verify_call_again(number);
    return call_at(number)->passed && call.attempt == 0 && before.count == batch &&
           call.count <= batch && call.index == before.index + batch &&
           (uintptr_t)call.in == (uintptr_t)before.in + batch * call.in_size;
}

/* Runs the calls from `from` that one job can make, and returns their end. */
static size_t run_fresh_job(size_t from)
{
    const plait_job *spec = verify.spec;
    const plait_call call = verify_call_again(from);
    const bool varies = spec->in_bytes != NULL || (spec->source != NULL && spec->in_size == 0);
    size_t to = from + 1;
    while (!varies && spec->combine == NULL && to < current.to && follows(to, call.count))
        to++;
    const plait_bytes item = {call.in, call.in_size};
    const plait_call *last = &call_at(to - 1)->call;
    const plait_job job = {.fn = spec->fn,
                           .first_index = call.index,
                           .count = last->index + last->count - call.index,
                           .batch = call.count,
                           .in = varies ? NULL : call.in,
                           .in_size = varies ? 0 : call.in_size,
                           .in_bytes = varies ? &item : NULL,
                           .out = call.out,
                           .out_size = call.out_size,
                           .out_bytes = room_for_emitted(to - from),
                           .arg = spec->arg,
                           .arg_size = spec->arg_size,
                           .seed = spec->seed,
                           .combine = spec->combine != NULL ? never_combine : NULL};
    const int code =
        (job.combine != NULL ? verify_host->reduce : verify_host->map)(&job, sizeof job);
    const plait_error *error = verify_host->last_error();
    if (code != PLAIT_OK && code != PLAIT_EFAILED && code != PLAIT_ECRASHED) {
        snprintf(made->trouble, sizeof made->trouble, "%s", error->message);
        return current.to;
    }
    for (size_t i = from; i < to; i++) {
        if (code != PLAIT_OK && call_at(i)->call.index >= error->index) {
            outcome_at(i)->state = code == PLAIT_EFAILED ? FAILED : DIED;
            return current.to;
        }
        keep_result(i, verify.emits ? job.out_bytes[i - from] : (plait_bytes){0});
    }
    return to;
}

static _Noreturn void run_child(pid_t worker)
{
    verify.replaying = true;
    if (!pl_child_tie(worker, SIGKILL) || setsid() < 0 || !verify_sandbox(made)) {
        snprintf(made->trouble, sizeof made->trouble, "it cannot be sandboxed: %s",
                 pl_strerror(errno));
        _exit(1);
    }
    if (verify_host->scope_adopt(verify.given.scope) != PLAIT_OK ||
        verify_host->scope_push(current.fresh ? QUIET "backend=exec workers=1"
                                              : QUIET "backend=\"serial,fork\"") != PLAIT_OK) {
        snprintf(made->trouble, sizeof made->trouble, "%s", verify_host->last_error()->message);
        _exit(1);
    }
#ifdef M_PERTURB
    if (current.stale != 0)
        mallopt(M_PERTURB, 1);
#endif
    if (current.prepare != NULL)
        current.prepare(current.context);
    if (current.sealed)
        mprotect(work.data, work.capacity, PROT_NONE);
    if (!current.fresh)
        run_here();
    for (size_t at = current.from; current.fresh && at < current.to;)
        at = call_at(at)->passed && call_at(at)->call.attempt == 0 ? run_fresh_job(at) : at + 1;
    _exit(0);
}

static void lay_out(void)
{
    const size_t start = call_at(current.from)->offset;
    const size_t size = call_at(current.to - 1)->offset + call_at(current.to - 1)->size - start;
    work.size = 0;
    verify_grow(&work, verify.results.size);
    if (verify.in_place)
        memcpy(work.data + start, verify.inputs.data + start, size);
    else
        memset(work.data + start, current.fill, size);
    const size_t head = sizeof(report) + (current.to - current.from) * sizeof(outcome);
    const size_t room = verify.emits ? ROOM_TO_EMIT : size;
    made = mmap(NULL, head + room, PROT_READ | PROT_WRITE,
                MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (made == MAP_FAILED)
        verify_fail(PLAIT_ENOMEM, 0, 0, "verify has no memory for a replay's results");
    *made = (report){head + room, current.from, (unsigned char *)made + head, room, ""};
}

__attribute__((noinline)) static report *run_current(void)
{
    lay_out();
    if (verify.hopeless)
        return made;
    const pid_t worker = getpid();
    pl_child child = {0};
    const pid_t pid = pl_child_fork(&child);
    if (pid == 0)
        run_child(worker);
    const double patience = (current.fresh ? 20 : 3) + 10 * verify.seconds;
    if (pid < 0) {
        snprintf(made->trouble, sizeof made->trouble, "cannot fork: %s", pl_strerror(errno));
    } else if (!pl_child_await(&child, verify_host->now() + patience)) {
        snprintf(made->trouble, sizeof made->trouble, "it did not end within %.0f s", patience);
        pl_child_signal(&child, SIGKILL);
    }
    if (pid > 0) {
        pl_child_signal_group(&child, SIGKILL);
        pl_child_reap(&child);
    }
    if (made->trouble[0] != '\0')
        memset(made->calls, 0, (current.to - current.from) * sizeof(outcome));
    /* What an item reads from a spoilt `out` or variable may keep it busy for good. */
    if (made->trouble[0] != '\0' && !current.fresh && current.prepare == NULL) {
        verify.hopeless = true;
        verify_host->log(PLAIT_LOG_WARNING,
                         "verify checks only this job's writes, since a replay failed: %s",
                         made->trouble);
    }
    return made;
}

report *verify_replay(const replay *how)
{
    current = *how;
    return run_current();
}

void verify_report_free(report *done)
{
    munmap(done, done->mapped);
}

static bool is_alike(const report *a, const report *b, size_t call)
{
    return outcome_of(a, call)->state == outcome_of(b, call)->state &&
           outcome_of(a, call)->size == outcome_of(b, call)->size;
}

bool verify_same(const report *a, const report *b, size_t call)
{
    return is_alike(a, b, call) &&
           memcmp(result_of(a, call), result_of(b, call), outcome_of(a, call)->size) == 0;
}

bool verify_confirm(const replay *ways, report *const *first, size_t count, size_t call,
                    bool (*narrow)(size_t way, const unsigned char *before,
                                   const unsigned char *now, size_t size))
{
    const double end = verify_host->now() + ROUNDS_SECONDS;
    bool left = true;
    for (size_t step = 0; left && step < ROUNDS * count; step++) {
        if (step >= FEWEST_ROUNDS * count && verify_host->now() > end)
            break;
        current = ways[step % count];
        current.from = call;
        current.to = call + 1;
        report *again = run_current();
        const report *before = first[step % count];
        left = is_alike(before, again, call) &&
               narrow(step % count, result_of(before, call), result_of(again, call),
                      outcome_of(again, call)->size);
        verify_report_free(again);
    }
    return left;
}
