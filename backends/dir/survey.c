/* Judges what is on disk. Silence is timed on this process's monotonic clock, and no other. */
#include "module.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* `before` is a time before the look that gave `mark`, so a pause of ours cannot age it. */
static bool stayed(pl_lock *lock, pl_watch *watch, uint64_t mark, double before, double limit)
{
    pthread_mutex_lock(&lock->mutex);
    if (watch->mark != mark || watch->since == 0)
        *watch = (pl_watch){mark, pl_host->now()};
    const bool long_enough = before - watch->since >= limit;
    pthread_mutex_unlock(&lock->mutex);
    return long_enough;
}

static pl_verdict judge_baton(pl_lock *lock, pl_survey *survey, double before, double patience)
{
    const pl_baton *baton = &survey->baton;
    const bool held = baton->state == PL_BATON_HELD;
    const pl_name name = pl_baton_name(baton);
    const double lease = baton->lease_ms != 0 ? (double)baton->lease_ms / 1e3 : PLAIT_FOREVER;
    survey->baton_limit = held ? lease : patience;
    const bool silent =
        stayed(lock, &lock->baton, pl_hash(survey->arbiter, name.text, strlen(name.text)), before,
               survey->baton_limit);
    if (!held && survey->arbiter != PL_ARBITER_NO_BATON)
        return PL_VACANT;
    if (held && pl_process_is_dead(&lock->self, &baton->holder))
        return PL_DEAD;
    return silent ? PL_SILENT : PL_BUSY;
}

/* A record that this arbiter granted lives and dies with the baton. */
static bool follows_baton(const pl_survey *survey)
{
    pl_baton shown;
    return survey->arbiter == PL_ARBITER_READY &&
           pl_record_parse(&survey->visible.record, &shown) &&
           shown.series == survey->baton.series && shown.generation <= survey->baton.generation;
}

pl_outcome pl_survey_visible(pl_site *site, pl_survey *survey, double patience)
{
    pl_lock *lock = site->lock;
    const double before = pl_host->now();
    if (pl_visible_look(site, &survey->visible) != PL_DONE)
        return PL_FAILED;
    const bool silent = stayed(lock, &lock->visible, survey->visible.mark, before, patience);
    if (survey->visible.state == PL_VISIBLE_ABSENT || follows_baton(survey))
        survey->visible_verdict = PL_VACANT;
    else
        survey->visible_verdict = silent ? PL_SILENT : PL_BUSY;
    return PL_DONE;
}

pl_outcome pl_survey_all(pl_site *site, pl_survey *survey, double patience)
{
    const double before = pl_host->now();
    if (pl_arbiter_look(site, &survey->arbiter, &survey->baton) != PL_DONE)
        return PL_FAILED;
    survey->baton_verdict = judge_baton(site->lock, survey, before, patience);
    return pl_survey_visible(site, survey, patience);
}

void pl_survey_holder(const pl_site *site, const pl_baton *baton, char *text, size_t size)
{
    pl_record record;
    if (pl_site_read(site, pl_work_path(site, baton, PL_WORK_RECORD).text, &record) == 0)
        pl_record_describe(&record, text, size);
    else
        snprintf(text, size, "pid %" PRIu64, baton->holder.pid);
}

int pl_dir_owner(void *lock, const char *name, char *text, size_t size)
{
    (void)name;
    pl_site site;
    pl_survey survey;
    if (size == 0)
        return PLAIT_OK;
    text[0] = '\0';
    if (!pl_site_open(&site, lock)) {
        if (site.code == PLAIT_ENOTFOUND)
            site.code = PLAIT_OK;
    } else if (pl_survey_all(&site, &survey, PLAIT_FOREVER) == PL_DONE) {
        if (survey.baton.state == PL_BATON_HELD && survey.baton_verdict != PL_DEAD)
            pl_survey_holder(&site, &survey.baton, text, size);
        else if (survey.visible_verdict != PL_VACANT && survey.visible.obstacle == NULL)
            pl_record_describe(&survey.visible.record, text, size);
    }
    return pl_site_close(&site, PLAIT_OK);
}
