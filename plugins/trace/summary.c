/* Totals for each kind of job, printed as the process exits. */
#include "trace.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void rank(trace_totals *totals, trace_chunk chunk)
{
    for (size_t i = 0; i < TRACE_SLOWEST; i++) {
        if (totals->slowest[i].count == 0 || chunk.seconds > totals->slowest[i].seconds) {
            const trace_chunk displaced = totals->slowest[i];
            totals->slowest[i] = chunk;
            chunk = displaced;
        }
    }
}

void trace_note_chunk(trace_totals *totals, trace_chunk chunk)
{
    totals->chunks++;
    totals->items += chunk.count;
    totals->busy += chunk.seconds;
    rank(totals, chunk);
}

static trace_totals *kind_of(trace_summary *summary, const trace_totals *job)
{
    const size_t room = sizeof summary->kinds / sizeof *summary->kinds;
    for (size_t i = 0; i < summary->count; i++) {
        trace_totals *kind = &summary->kinds[i];
        if (i == room - 1 || (strcmp(kind->label.bytes, job->label.bytes) == 0 &&
                              strcmp(kind->backend.bytes, job->backend.bytes) == 0))
            return kind;
    }
    trace_totals *kind = &summary->kinds[summary->count++];
    kind->label = summary->count < room ? job->label : (trace_text){"all others"};
    kind->backend = summary->count < room ? job->backend : (trace_text){"any backend"};
    return kind;
}

void trace_note_job(trace_summary *summary, const trace_totals *job)
{
    trace_totals *kind = kind_of(summary, job);
    kind->jobs++;
    kind->items += job->items;
    kind->chunks += job->chunks;
    kind->steals += job->steals;
    kind->retries += job->retries;
    kind->seconds += job->seconds;
    kind->offered += job->offered;
    kind->busy += job->busy;
    kind->busiest += job->busiest;
    for (size_t i = 0; i < TRACE_SLOWEST && job->slowest[i].count > 0; i++)
        rank(kind, job->slowest[i]);
}

static void print_kind(const trace_totals *kind)
{
    pl_json label = {0};
    pl_json_string(&label, NULL, kind->label.bytes);
    dprintf(STDERR_FILENO,
            "plait trace: %s on %s: jobs %zu, items %zu, chunks %zu, steals %zu, retries %zu\n",
            label.text.failed ? "a job" : label.text.data, kind->backend.bytes, kind->jobs,
            kind->items, kind->chunks, kind->steals, kind->retries);
    pl_buffer_free(&label.text);
    if (kind->busy > 0 && kind->offered > 0)
        dprintf(STDERR_FILENO, "  time %.3f ms, utilisation %.0f%%, imbalance %.2f\n",
                kind->seconds * 1e3, 100 * kind->busy / kind->offered, kind->busiest / kind->busy);
    for (size_t i = 0; i < TRACE_SLOWEST && kind->slowest[i].count > 0; i++) {
        const trace_chunk *chunk = &kind->slowest[i];
        dprintf(STDERR_FILENO, "  slow chunk: %.3f ms, items %zu to %zu, worker %u\n",
                chunk->seconds * 1e3, chunk->index, chunk->index + chunk->count - 1, chunk->worker);
    }
}

void trace_print(const trace_summary *summary)
{
    for (size_t i = 0; i < summary->count; i++)
        print_kind(&summary->kinds[i]);
    if (summary->lock_waits > 0)
        dprintf(STDERR_FILENO, "plait trace: lock waits %zu, time %.3f ms\n", summary->lock_waits,
                summary->lock_seconds * 1e3);
}
