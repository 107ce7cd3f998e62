/* plait_journal_list. */
#include "base/error.h"
#include "journal/index.h"
#include "journal/scan.h"

#include <plait/journal.h>

#include <stdlib.h>

typedef struct tally {
    plait_journal_job job;
    void *record; /* a copy of the latest run's, for the strings */
} tally;

typedef struct survey {
    pl_buffer tallies;
    pl_ids jobs;
    pl_ids runs; /* of the file that is being read, by offset */
    uint64_t damaged;
} survey;

static tally *tally_at(const survey *all, uint32_t id)
{
    return id != 0 ? (tally *)(void *)all->tallies.data + (id - 1) : NULL;
}

static bool describe(tally *known, pl_journal_record record)
{
    void *copy = malloc(record.body.size);
    if (copy == NULL)
        return false;
    free(known->record);
    record.body.data = known->record = memcpy(copy, record.body.data, record.body.size);
    pl_job_record run;
    pl_job_record_read(&run, &record);
    plait_journal_job *job = &known->job;
    job->id = run.key;
    job->kind = run.kind;
    job->task = run.task;
    job->file = run.file;
    job->build = run.build;
    job->seed = run.seed;
    job->label = run.label[0] != '\0' ? run.label : NULL;
    job->count = run.count;
    job->time = (int64_t)(run.time / 1000000000U);
    job->runs++;
    return true;
}

/* NULL without memory. */
static tally *add_run(survey *all, const pl_journal_record *record, const pl_job_record *run)
{
    const uint64_t key = PL_ID_KEY(run->key, pl_origin_of(run));
    uint32_t id = pl_ids_get(&all->jobs, key);
    if (id == 0) {
        pl_buffer_add(&all->tallies, &(tally){0}, sizeof(tally));
        if (all->tallies.failed)
            return NULL;
        id = (uint32_t)(all->tallies.size / sizeof(tally));
        pl_ids_set(&all->jobs, key, id);
    }
    pl_ids_set(&all->runs, PL_ID_KEY(record->offset), id);
    const bool whole = describe(tally_at(all, id), *record) && !all->jobs.failed;
    return whole && !all->runs.failed ? tally_at(all, id) : NULL;
}

static tally *add_units(const survey *all, uint32_t kind, const pl_units_record *units)
{
    tally *owner = tally_at(all, pl_ids_get(&all->runs, PL_ID_KEY(units->job)));
    if (owner != NULL)
        *(kind == PL_JOURNAL_RESULTS ? &owner->job.recorded : &owner->job.delivered) +=
            units->count;
    return owner;
}

static int survey_file(const char *path, void *context)
{
    survey *all = context;
    pl_scan scan;
    struct stat status;
    int code = pl_scan_open(&scan, path, &status);
    uint64_t sound = scan.end > 0 ? PL_JOURNAL_HEADER_SIZE : 0;
    for (pl_journal_record record; code == PLAIT_OK && pl_scan_next(&scan, &record);) {
        pl_job_record run;
        pl_units_record units;
        tally *owner = NULL;
        if (pl_units_read(&units, &record))
            owner = add_units(all, record.kind, &units);
        else if (pl_job_record_read(&run, &record) && (owner = add_run(all, &record, &run)) == NULL)
            code = pl_fail_memory();
        if (owner != NULL)
            owner->job.bytes += PL_HEAD_SIZE + record.body.size;
        if (owner != NULL || record.kind > PL_JOURNAL_DELIVERED)
            sound += PL_HEAD_SIZE + record.body.size;
    }
    all->damaged += (uint64_t)status.st_size - sound;
    code = code != PLAIT_OK ? code : pl_scan_check(&scan, path);
    pl_scan_close(&scan);
    pl_ids_free(&all->runs);
    return code;
}

int plait_journal_list(const char *directory, plait_journal_fn *each, void *context,
                       uint64_t *damaged)
{
    if (directory == NULL || each == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_journal_list: `directory` or `each` is NULL");
    survey all = {0};
    const int code = pl_journal_files(directory, survey_file, &all);
    if (damaged != NULL)
        *damaged = code == PLAIT_OK ? all.damaged : 0;
    for (uint32_t id = 1; id <= all.tallies.size / sizeof(tally); id++) {
        if (code == PLAIT_OK)
            each(&tally_at(&all, id)->job, context);
        free(tally_at(&all, id)->record);
    }
    pl_buffer_free(&all.tallies);
    pl_ids_free(&all.jobs);
    return code;
}
