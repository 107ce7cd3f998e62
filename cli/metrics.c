#include "metrics.h"

#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Rows with the same labels make one sample: their sum, or for times their greatest. */
typedef struct gauge {
    const char *name;
    const char *table;
    const char *field; /* NULL counts the rows */
    const char *const *labels;
    const char *help;
} gauge;

static const char *const by_nothing[] = {NULL};
static const char *const by_pool[] = {"program", "pool", NULL};
static const char *const by_job[] = {"program", "task", "label", NULL};

static const gauge gauges[] = {
    {"workers", "queues", "workers", by_pool, "Live workers, draining ones too."},
    {"workers_busy", "queues", "busy", by_pool, "Workers that run a chunk."},
    {"workers_idle", "queues", "idle", by_pool, "Workers that wait for a chunk."},
    {"queued_chunks", "queues", "queued", by_pool, "Chunks in the pool's queue."},
    {"queued_chunk_age_seconds", "queues", "queued_seconds", by_pool,
     "How long the oldest chunk has been in the pool's queue."},
    {"running_chunks", "queues", "running", by_pool, "Chunks that workers took from the queue."},
    {"jobs", "jobs", NULL, by_nothing, "Jobs that run, or wait for workers."},
    {"queued_items", "jobs", "queued", by_job, "Items that no worker has taken yet."},
    {"queued_age_seconds", "jobs", "queued_seconds", by_job,
     "How long a job has had items that no worker has taken."},
    {"job_items", "jobs", "total", by_job, "Items in all, of running jobs other than streams."},
    {"job_items_done", "jobs", "done", by_job, "Finished items of running jobs, failed ones too."},
    {"job_items_failed", "jobs", "failed", by_job, "Failed items of running jobs."},
    {"job_items_per_second", "jobs", "rate", by_job, "How fast items have finished lately."},
    {"job_time_left_seconds", "jobs", "seconds_left", by_job, "The time left at that rate."},
    {"job_workers", "jobs", "workers", by_job, "Workers that run the jobs' chunks."},
    {"locks_held", "locks", NULL, by_nothing, "Locks that are held."},
    {"lock_waiters", "locks", "waiters", by_nothing, "Claims that wait for a held lock."},
};

_Static_assert(COUNT(gauges) <= 32, "`reported` has a bit for each");

typedef struct cli_sample {
    const gauge *gauge;
    char *labels;
    double value;
} cli_sample;

bool cli_is_decimal(const char *text)
{
    static const char digits[] = "0123456789";
    text += *text == '-';
    const size_t whole = strspn(text, digits);
    const size_t places = text[whole] == '.' ? strspn(text + whole + 1, digits) : 0;
    return whole > 0 && (whole == 1 || *text != '0') && text[whole + places + (places > 0)] == '\0';
}

static const plait_field *find(const plait_field *fields, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(fields[i].name, name) == 0)
            return &fields[i];
    return NULL;
}

/* The format escapes only these three, so whatever else is not printable becomes the text \xNN. */
static void add_label_value(pl_buffer *out, const char *text)
{
    for (size_t left = strlen(text), length; left > 0; text += length, left -= length) {
        uint32_t character;
        length = pl_utf8_decode(text, left, &character);
        if (character == '"' || character == '\\' || character == '\n')
            pl_buffer_printf(out, "\\%c", character == '\n' ? 'n' : *text);
        else if (pl_is_printable(character))
            pl_buffer_add(out, text, length);
        else
            for (size_t i = 0; i < length; i++)
                pl_buffer_printf(out, "\\\\x%02x", (unsigned char)text[i]);
    }
}

static void add_sample(cli_metrics *self, const gauge *kind, const plait_field *fields,
                       size_t count, double value)
{
    pl_buffer labels = {0};
    pl_buffer_add(&labels, "", 0);
    for (const char *const *name = kind->labels; *name != NULL; name++) {
        const plait_field *field = find(fields, count, *name);
        pl_buffer_printf(&labels, "%c%s=\"", name == kind->labels ? '{' : ',', *name);
        add_label_value(&labels, field != NULL && field->text != NULL ? field->text : "");
        pl_buffer_printf(&labels, name[1] == NULL ? "\"}" : "\"");
    }
    if (self->count == self->capacity) {
        cli_sample *grown = reallocarray(self->samples, 2 * self->count + 64, sizeof *grown);
        if (grown != NULL) {
            self->samples = grown;
            self->capacity = 2 * self->count + 64;
        }
    }
    if (labels.failed || self->count == self->capacity) {
        self->short_of_memory = true;
        pl_buffer_free(&labels);
        return;
    }
    self->samples[self->count++] = (cli_sample){kind, labels.data, value};
}

void cli_metrics_add(const char *table, const plait_field *fields, size_t count, void *context)
{
    cli_metrics *self = context;
    for (const gauge *kind = gauges; kind < gauges + COUNT(gauges); kind++) {
        if (strcmp(kind->table, table) != 0)
            continue;
        self->reported |= 1U << (kind - gauges);
        const plait_field *field = kind->field != NULL ? find(fields, count, kind->field) : NULL;
        if (kind->field == NULL || (count == 0 && kind->labels == by_nothing))
            add_sample(self, kind, fields, count, count > 0);
        else if (field != NULL && field->text == NULL)
            add_sample(self, kind, fields, count, (double)field->number);
        else if (field != NULL && cli_is_decimal(field->text))
            add_sample(self, kind, fields, count, strtod(field->text, NULL));
    }
}

static int compare_samples(const void *left, const void *right)
{
    const cli_sample *a = left;
    const cli_sample *b = right;
    return a->gauge != b->gauge ? (int)(a->gauge - b->gauge) : strcmp(a->labels, b->labels);
}

/* Prints the sample that begins at `at`, and returns where the next one does. */
static size_t print_sample(const cli_metrics *self, size_t at)
{
    const cli_sample *first = &self->samples[at];
    const bool is_time = strstr(first->gauge->name, "_seconds") != NULL;
    double value = 0;
    for (; at < self->count && compare_samples(first, &self->samples[at]) == 0; at++) {
        const double more = self->samples[at].value;
        value = !is_time ? value + more : more > value ? more : value;
    }
    printf("plait_%s%s %.15g\n", first->gauge->name, first->labels, value);
    return at;
}

int cli_metrics_print(cli_metrics *self)
{
    if (self->short_of_memory)
        return cli_fail("out of memory");
    if (self->count > 0)
        qsort(self->samples, self->count, sizeof *self->samples, compare_samples);
    size_t at = 0;
    for (const gauge *kind = gauges; kind < gauges + COUNT(gauges); kind++) {
        if ((self->reported & 1U << (kind - gauges)) != 0)
            printf("# HELP plait_%s %s\n# TYPE plait_%s gauge\n", kind->name, kind->help,
                   kind->name);
        while (at < self->count && self->samples[at].gauge == kind)
            at = print_sample(self, at);
    }
    return CLI_OK;
}

void cli_metrics_free(cli_metrics *self)
{
    for (size_t i = 0; i < self->count; i++)
        free(self->samples[i].labels);
    free(self->samples);
}
