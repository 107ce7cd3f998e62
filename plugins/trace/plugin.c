/* trace: an observer that follows jobs and lock waits, for a timeline and a summary. */
#include "trace.h"

#include "common/mutex.h"
#include "common/thread.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Jobs that overlap in time get separate lanes. A lane has a track for its jobs and one for each
 * worker, numbered above every real thread's id. */
#define FIRST_TRACK 5000000
#define LANE_TRACKS 5000U
#define LANES 4096U

static const plait_host *host;

typedef struct worker {
    bool seen;
    double busy;
    double free_at;
} worker;

typedef struct job {
    struct job *next;
    uint64_t number;
    unsigned lane;
    bool summarise;
    double start;
    worker *workers;
    unsigned worker_count;
    trace_totals totals;
    trace_timeline timeline;
} job;

/* A forked child starts afresh: its parent's mutex may be held, and the events are not its own. */
typedef struct process {
    const struct process *parent; /* only so that leak checkers can reach it */
    unsigned forks;
    pthread_mutex_t mutex;
    job *jobs;
    double lane_free_at[LANES];
    trace_summary summary;
    trace_timeline waits;
} process;

static process *_Atomic current;

static process *this_process(void)
{
    process *known = atomic_load(&current);
    if (known != NULL && known->forks == *host->forks)
        return known;
    process *fresh = calloc(1, sizeof *fresh);
    if (fresh == NULL)
        return NULL;
    fresh->parent = known;
    fresh->forks = *host->forks;
    pthread_mutex_init(&fresh->mutex, NULL);
    if (atomic_compare_exchange_strong(&current, &known, fresh))
        return fresh;
    free(fresh);
    return known;
}

/* Returns whether the scope wants a summary. */
static bool read_settings(trace_timeline *timeline)
{
    plait_value value;
    trace_timeline_begin(timeline,
                         host->setting("trace.file", &value) == PLAIT_OK ? value.text : "");
    return host->setting("trace.summary", &value) == PLAIT_OK && value.integer != 0;
}

static const char *outcome(int code)
{
    switch (code) {
#define NAME(name, number, text)                                                                   \
    case number:                                                                                   \
        return #name;
        PLAIT_CODES(NAME)
#undef NAME
    default:
        return "unknown";
    }
}

static void copy_label(trace_text *out, const char *text)
{
    const size_t size = strnlen(text, sizeof out->bytes);
    size_t kept = 0;
    for (uint32_t character; kept < size && kept + sizeof "1234..." <= sizeof out->bytes;)
        kept += pl_utf8_decode(text + kept, size - kept, &character);
    snprintf(out->bytes, sizeof out->bytes, "%.*s%s", (int)kept, text, kept < size ? "..." : "");
}

static int jobs_track(const job *j)
{
    return (int)(FIRST_TRACK + j->lane * LANE_TRACKS);
}

static void name_track(job *j, int track, const char *what)
{
    char name[64];
    snprintf(name, sizeof name, "%s (lane %u)", what, j->lane);
    trace_name_track(&j->timeline, track, j->lane > 0 ? name : what);
}

static void begin_job(process *self, const plait_event *event)
{
    job *j = calloc(1, sizeof *j);
    if (j == NULL)
        return;
    /* By the clock, since threads' events need not arrive in order. */
    while (j->lane < LANES - 1 && self->lane_free_at[j->lane] > event->start)
        j->lane++;
    self->lane_free_at[j->lane] = PLAIT_FOREVER;
    j->next = self->jobs;
    self->jobs = j;
    j->number = event->job;
    j->start = event->start;
    j->summarise = read_settings(&j->timeline);
    copy_label(&j->totals.label, event->label != NULL ? event->label : "job");
    copy_label(&j->totals.backend, event->backend != NULL ? event->backend : "");
    name_track(j, jobs_track(j), "jobs");
}

/* Workers may join a job while it runs. */
static worker *worker_of(job *j, unsigned number)
{
    if (number >= LANE_TRACKS - 1)
        return NULL;
    if (number >= j->worker_count) {
        worker *more = realloc(j->workers, (number + 1) * sizeof *more);
        if (more == NULL)
            return NULL;
        j->workers = more;
        while (j->worker_count <= number)
            more[j->worker_count++] = (worker){.free_at = j->start};
    }
    return &j->workers[number];
}

static void add_range(pl_json *arguments, const plait_event *event)
{
    pl_json_number(arguments, "index", "%zu", event->index);
    pl_json_number(arguments, "count", "%zu", event->count);
    pl_json_number(arguments, "worker", "%u", event->worker);
}

static void add_chunk(job *j, const plait_event *event)
{
    worker *w = worker_of(j, event->worker);
    if (w == NULL)
        return;
    const int track = jobs_track(j) + 1 + (int)event->worker;
    if (!w->seen) {
        char name[32];
        snprintf(name, sizeof name, "worker %u", event->worker);
        name_track(j, track, name);
        w->seen = true;
    }
    /* Replies that arrive together make one worker's chunks seem to overlap. */
    const double seconds = event->end - event->start;
    const double start = event->start > w->free_at ? event->start : w->free_at;
    w->free_at = start + seconds;
    w->busy += seconds;
    trace_note_chunk(&j->totals, (trace_chunk){seconds, event->index, event->count, event->worker});
    add_range(trace_slice(&j->timeline, track, "chunk", j->totals.label.bytes, start, w->free_at),
              event);
    trace_end_event(&j->timeline);
}

static void add_mark(job *j, const char *what, const plait_event *event)
{
    pl_json *arguments =
        trace_slice(&j->timeline, jobs_track(j), what, what, event->end, event->end);
    add_range(arguments, event);
    pl_json_string(arguments, "code", outcome(event->code));
    trace_end_event(&j->timeline);
}

static void end_job(process *self, job *j, const plait_event *event)
{
    const unsigned workers = event->worker > j->worker_count ? event->worker : j->worker_count;
    pl_json *arguments = trace_slice(&j->timeline, jobs_track(j), "job", j->totals.label.bytes,
                                     j->start, event->end);
    pl_json_string(arguments, "backend", j->totals.backend.bytes);
    pl_json_number(arguments, "items", "%zu", j->totals.items);
    pl_json_number(arguments, "workers", "%u", workers);
    pl_json_string(arguments, "code", outcome(event->code));
    trace_end_event(&j->timeline);
    trace_flush(&j->timeline);
    j->totals.seconds = event->end - j->start;
    j->totals.offered = j->totals.seconds * workers;
    double free_at = event->end;
    for (unsigned i = 0; i < j->worker_count; i++) {
        const worker *w = &j->workers[i];
        if (w->busy * workers > j->totals.busiest)
            j->totals.busiest = w->busy * workers;
        if (w->free_at > free_at)
            free_at = w->free_at;
    }
    self->lane_free_at[j->lane] = free_at;
    if (j->summarise)
        trace_note_job(&self->summary, &j->totals);
    free(j->workers);
    free(j);
}

static void follow_job(process *self, const plait_event *event)
{
    job **place = &self->jobs;
    while (*place != NULL && (*place)->number != event->job)
        place = &(*place)->next;
    job *j = *place;
    if (j == NULL)
        return;
    if (event->kind == PLAIT_EVENT_CHUNK) {
        add_chunk(j, event);
    } else if (event->kind == PLAIT_EVENT_STEAL) {
        j->totals.steals++;
        add_mark(j, "steal", event);
    } else if (event->kind == PLAIT_EVENT_RETRY) {
        j->totals.retries++;
        add_mark(j, "retry", event);
    } else if (event->kind == PLAIT_EVENT_JOB_END) {
        *place = j->next;
        end_job(self, j, event);
    }
}

static void add_wait(process *self, const plait_event *event)
{
    if (read_settings(&self->waits)) {
        self->summary.lock_waits++;
        self->summary.lock_seconds += event->end - event->start;
    }
    trace_text name;
    copy_label(&name, event->label != NULL ? event->label : "lock");
    pl_json *arguments = trace_slice(&self->waits, (int)pl_thread_id(), "lock", name.bytes,
                                     event->start, event->end);
    pl_json_string(arguments, "code", outcome(event->code));
    trace_end_event(&self->waits);
    trace_flush(&self->waits);
}

static void observe(const plait_event *event)
{
    const int saved = errno;
    process *self = this_process();
    if (self != NULL) {
        pthread_mutex_lock(&self->mutex);
        if (event->kind == PLAIT_EVENT_JOB_BEGIN)
            begin_job(self, event);
        else if (event->kind == PLAIT_EVENT_LOCK_WAIT)
            add_wait(self, event);
        else
            follow_job(self, event);
        pthread_mutex_unlock(&self->mutex);
    }
    errno = saved;
}

__attribute__((destructor)) static void finish(void)
{
    process *self = atomic_load(&current);
    if (self == NULL || self->forks != *host->forks)
        return;
    /* A signal handler may have called exit on the thread that has the mutex. */
    if (pl_mutex_lock_within(&self->mutex, 3) != 0)
        return;
    for (job *j = self->jobs; j != NULL; j = j->next)
        trace_flush(&j->timeline);
    trace_print(&self->summary);
    pthread_mutex_unlock(&self->mutex);
}

static const plait_setting settings[] = {
    {"file", PLAIT_SETTING_TEXT, PLAIT_SETTING_LOCAL, "plait-trace-%p.json",
     "Where the timeline goes; %p is the process id. If empty, none is written", NULL},
    {"summary", PLAIT_SETTING_BOOLEAN, PLAIT_SETTING_LOCAL, "true",
     "Print utilisation, imbalance and the slowest chunks to standard error at exit", NULL},
    {0}};

static const plait_plugin plugin = {.size = sizeof plugin,
                                    .name = "trace",
                                    .summary = "Writes a timeline for Perfetto, and a summary",
                                    .settings = settings,
                                    .observe = observe};

const plait_plugin *plait_plugin_init(const plait_host *given)
{
    host = given;
    trace_timeline_setup(host->now());
    return &plugin;
}
