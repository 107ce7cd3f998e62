/* The trace observer. One mutex for each process guards all that is declared here. */
#ifndef TRACE_H
#define TRACE_H

#include "common/json.h"

#include <plait/plugin.h>

#include <limits.h>
#include <stdbool.h>

/* A label: the program's bytes, cut if they are many. */
typedef struct trace_text {
    char bytes[512];
} trace_text;

/* The timeline (timeline.c). */

/* Events on their way to one file. */
typedef struct trace_timeline {
    char path[PATH_MAX]; /* empty for none */
    pl_json events;
} trace_timeline;

/* Once, on loading: this process and its forks will share their files. */
void trace_timeline_setup(double now);
void trace_timeline_begin(trace_timeline *timeline, const char *pattern);
void trace_name_track(trace_timeline *timeline, int track, const char *name);
/* Begins an event. The caller adds its arguments to what this returns, and then ends it. */
pl_json *trace_slice(trace_timeline *timeline, int track, const char *category, const char *name,
                     double start, double end);
void trace_end_event(trace_timeline *timeline);
/* Writes the events, and frees their memory. */
void trace_flush(trace_timeline *timeline);

/* The summary (summary.c). */

#define TRACE_SLOWEST 3

typedef struct trace_chunk {
    double seconds;
    size_t index;
    size_t count;
    unsigned worker;
} trace_chunk;

/* Of one job, or of all that have the same label and backend. */
typedef struct trace_totals {
    trace_text label;
    trace_text backend;
    size_t jobs;
    size_t items;
    size_t chunks;
    size_t steals;
    size_t retries;
    double seconds;
    double offered; /* seconds, times workers */
    double busy;
    double busiest; /* the busiest worker's seconds, times workers */
    trace_chunk slowest[TRACE_SLOWEST];
} trace_totals;

typedef struct trace_summary {
    size_t count;
    trace_totals kinds[24]; /* the last stands for all further ones */
    size_t lock_waits;
    double lock_seconds;
} trace_summary;

void trace_note_chunk(trace_totals *totals, trace_chunk chunk);
void trace_note_job(trace_summary *summary, const trace_totals *job);
void trace_print(const trace_summary *summary);

#endif
