#include "deal/output.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/fd.h"
#include "deal/spool.h"
#include "deal/stream.h"
#include "job/meter.h"
#include "job/tether.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_SLEEP 0.1

enum { OUT, ERRORS, RESULTS, TEXTS };

/* What one attempt at a call has printed. */
typedef struct pl_printout {
    struct pl_printout *before, *after;
    size_t index;
    pl_spooled texts[TEXTS];
    /* Of a call that is deferred. */
    pl_block *block;
    size_t call;
    unsigned worker;
} pl_printout;

struct pl_output {
    pl_dealer *dealer;
    pl_job *job;
    bool ordered;
    bool one_file; /* standard output goes where the bar does */
    bool failed;
    pl_spool spool;
    pl_printout *first, *last; /* those that wait, lowest first */
    pl_printout *latest;       /* the one that was completed last, if it waits */
};

pl_output *pl_output_new(pl_dealer *dealer)
{
    pl_job *job = dealer->shared.job;
    pl_output *output = malloc(sizeof *output);
    if (output == NULL)
        return NULL;
    struct stat out;
    struct stat errors;
    *output = (pl_output){
        .dealer = dealer,
        .job = job,
        .ordered = job->frame.scope->core[PL_SET_OUTPUT].integer == PL_OUTPUT_ORDERED,
        .one_file = fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
                    out.st_dev == errors.st_dev && out.st_ino == errors.st_ino,
        .spool.fd = -1};
    return output;
}

static void discard(pl_output *output, pl_printout *printout)
{
    for (size_t i = 0; printout != NULL && i < TEXTS; i++)
        pl_spool_drop(&output->spool, &printout->texts[i]);
    free(printout);
}

void pl_output_forget(pl_output *output, pl_chunk *chunk)
{
    discard(output, chunk->printout);
    chunk->printout = NULL;
}

static int gather(pl_output *output, pl_chunk *chunk, int fd, plait_bytes text)
{
    if (chunk->printout == NULL && (chunk->printout = calloc(1, sizeof(pl_printout))) == NULL)
        return pl_fail_memory();
    return pl_spool_add(&output->spool, &chunk->printout->texts[fd == STDOUT_FILENO ? OUT : ERRORS],
                        text);
}

int pl_printed(plait_session *session, uint64_t ticket, int fd, int first, plait_bytes text)
{
    const pl_dealer *dealer = (const pl_dealer *)session;
    pl_chunk *chunk = dealer->output != NULL ? pl_dealer_find(dealer, ticket) : NULL;
    if (chunk == NULL)
        return PLAIT_OK;
    if (first)
        pl_output_forget(dealer->output, chunk);
    const int code = text.size > 0 ? gather(dealer->output, chunk, fd, text) : PLAIT_OK;
    pl_job_check(dealer->shared.job, code);
    return code;
}

typedef struct writer {
    pl_output *output;
    int fd;
    bool mid_line;
} writer;

/* A reader that has stalled must not keep a job that is cancelled. */
static int write_piece(void *context, plait_bytes piece)
{
    writer *self = context;
    const char *name = self->fd == STDOUT_FILENO ? "output" : "error";
    for (const char *at = piece.data, *end = at + piece.size; at < end;) {
        const ssize_t size = write(self->fd, at, (size_t)(end - at));
        if (size < 0 && errno != EINTR && errno != EAGAIN)
            return pl_fail_errno(errno, "cannot write what an item printed to standard %s", name);
        if (size > 0) {
            at += size;
            self->mid_line = at[-1] != '\n';
        }
        if (at < end && pl_job_stopped(self->output->job))
            return PLAIT_ECANCELLED;
        if (at < end)
            pl_poll(&(struct pollfd){.fd = self->fd, .events = POLLOUT}, 1, LONGEST_SLEEP);
    }
    return PLAIT_OK;
}

static void print(pl_output *output, const pl_printout *printout)
{
    for (int i = OUT; i <= ERRORS && !output->failed; i++) {
        if (pl_spooled_is_empty(&printout->texts[i]))
            continue;
        const bool by_bar = i == ERRORS || output->one_file;
        if (by_bar)
            pl_bar_hide();
        /* What the program has printed so far comes first. */
        fflush(i == OUT ? stdout : stderr);
        writer to = {output, i == OUT ? STDOUT_FILENO : STDERR_FILENO, false};
        const int code = pl_spool_read(&output->spool, &printout->texts[i], write_piece, &to);
        if (by_bar)
            pl_bar_show(to.mid_line);
        output->failed = code != PLAIT_OK;
        if (code != PLAIT_ECANCELLED)
            pl_job_check(output->job, code);
    }
}

/* Calls mostly finish in nearly their order, so the place is near the end. */
static void hold(pl_output *output, pl_printout *printout)
{
    pl_printout *before = output->last;
    while (before != NULL && before->index > printout->index)
        before = before->before;
    pl_printout **link = before != NULL ? &before->after : &output->first;
    printout->before = before;
    printout->after = *link;
    *link = printout;
    *(printout->after != NULL ? &printout->after->before : &output->last) = printout;
    for (size_t i = OUT; i <= ERRORS; i++)
        pl_job_check(output->job, pl_spool_shelve(&output->spool, &printout->texts[i]));
}

static pl_printout *take_first(pl_output *output)
{
    pl_printout *printout = output->first;
    output->first = printout->after;
    *(output->first != NULL ? &output->first->before : &output->last) = NULL;
    output->latest = NULL;
    return printout;
}

static size_t lowest_unfinished(const pl_output *output)
{
    const pl_dealer *dealer = output->dealer;
    size_t lowest =
        dealer->waiting != NULL ? pl_chunk_index(output->job, dealer->waiting) : SIZE_MAX;
    for (size_t worker = 0, seen = 0; seen < dealer->sent; worker++)
        for (const pl_chunk *chunk = dealer->outstanding[worker].chunks; chunk != NULL;
             chunk = chunk->next, seen++)
            lowest = pl_min(lowest, pl_chunk_index(output->job, chunk));
    return lowest;
}

void pl_output_complete(pl_output *output, pl_chunk *chunk)
{
    pl_printout *printout = chunk->printout;
    chunk->printout = output->latest = NULL;
    if (printout == NULL)
        return;
    printout->index = pl_chunk_index(output->job, chunk);
    if (output->ordered && (printout->index > lowest_unfinished(output) ||
                            (output->first != NULL && output->first->index <= printout->index))) {
        hold(output, printout);
        output->latest = printout;
        return;
    }
    print(output, printout);
    discard(output, printout);
}

bool pl_output_defer(pl_output *output, const pl_finished *call, unsigned worker)
{
    pl_printout *printout = output->latest;
    if (printout == NULL || output->job->journal == NULL || call->error != NULL ||
        call->from == call->to)
        return false;
    pl_spooled *results = &printout->texts[RESULTS];
    if (call->results.size > 0 &&
        !(pl_job_check(output->job, pl_spool_add(&output->spool, results, call->results)) &&
          pl_job_check(output->job, pl_spool_shelve(&output->spool, results))))
        return false;
    printout->block = (pl_block *)call->block;
    printout->call = call->from;
    printout->worker = worker;
    return true;
}

static int collect(void *context, plait_bytes piece)
{
    pl_buffer *all = context;
    pl_buffer_add(all, piece.data, piece.size);
    return all->failed ? pl_fail_memory() : PLAIT_OK;
}

static void finish_deferred(pl_output *output, const pl_printout *printout)
{
    pl_buffer results = {0};
    if (pl_job_check(output->job,
                     pl_spool_read(&output->spool, &printout->texts[RESULTS], collect, &results))) {
        const pl_finished call = {printout->block,   printout->call, printout->call + 1,
                                  PL_MADE_ELSEWHERE, NULL,           {results.data, results.size}};
        pl_executor executor;
        pl_finish_enter(&executor, output->job, NULL, printout->worker);
        pl_finish(&executor, &call);
        /* Observers heard of it when it ran. */
        pl_finish_leave(&executor, &(pl_finished){0}, 0);
        pl_job_leave_if_inherited(output->job);
        pl_stream_finished(output->dealer->stream, printout->block, call.from, call.to);
    }
    pl_buffer_free(&results);
}

void pl_output_release(pl_output *output)
{
    const size_t lowest = output->first != NULL ? lowest_unfinished(output) : 0;
    while (output->first != NULL && output->first->index <= lowest &&
           !pl_job_stopped(output->job)) {
        pl_printout *printout = take_first(output);
        print(output, printout);
        if (printout->block != NULL && !output->failed)
            finish_deferred(output, printout);
        discard(output, printout);
    }
}

void pl_output_abandon(pl_output *output, pl_chunk *chunk)
{
    if (chunk->printout == NULL)
        return;
    chunk->printout->index = pl_chunk_index(output->job, chunk);
    hold(output, chunk->printout);
    chunk->printout = NULL;
}

void pl_output_free(pl_output *output)
{
    while (output->first != NULL) {
        pl_printout *printout = take_first(output);
        if (output->job->journal == NULL)
            print(output, printout);
        discard(output, printout);
    }
    pl_spool_free(&output->spool);
    free(output);
}
