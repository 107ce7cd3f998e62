/* Judges what is on disk. Silence is timed on this process's monotonic clock, and no other. */
#include "module.h"

#include "common/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static dir_verdict judge_baton(dir_lock *lock, dir_survey *survey, double before,
                               double foreign_timeout)
{
    const dir_baton *baton = &survey->baton;
    const bool held = baton->state == DIR_BATON_HELD;
    const dir_name name = dir_baton_name(baton);
    const double lease = baton->lease_ms != 0 ? (double)baton->lease_ms / 1e3 : PLAIT_FOREVER;
    survey->baton_limit = held ? lease : foreign_timeout;
    const bool silent =
        dir_watch_stayed(lock, &lock->baton, pl_hash(survey->arbiter, name.text, strlen(name.text)),
                         before, survey->baton_limit);
    if (!held && survey->arbiter != DIR_ARBITER_NO_BATON)
        return DIR_VACANT;
    if (held && dir_process_is_dead(&lock->self, &baton->holder))
        return DIR_DEAD;
    return silent ? DIR_SILENT : DIR_BUSY;
}

/* A record that this arbiter granted lives and dies with the baton. */
static bool follows_baton(const dir_survey *survey)
{
    dir_baton shown;
    return survey->arbiter == DIR_ARBITER_READY &&
           dir_record_parse(&survey->visible.record, &shown) &&
           shown.series == survey->baton.series && shown.generation <= survey->baton.generation;
}

dir_outcome dir_survey_visible(dir_parent *parent, dir_survey *survey, double foreign_timeout)
{
    dir_lock *lock = parent->lock;
    const double before = dir_host->now();
    if (dir_visible_look(parent, &survey->visible) != DIR_DONE)
        return DIR_FAILED;
    const bool silent = dir_watch_stayed(lock, &lock->visible, survey->visible.fingerprint, before,
                                         foreign_timeout);
    if (survey->visible.state == DIR_VISIBLE_ABSENT || follows_baton(survey))
        survey->visible_verdict = DIR_VACANT;
    else
        survey->visible_verdict = silent ? DIR_SILENT : DIR_BUSY;
    return DIR_DONE;
}

dir_outcome dir_survey_all(dir_parent *parent, dir_survey *survey, double foreign_timeout)
{
    const double before = dir_host->now();
    if (dir_arbiter_look(parent, &survey->arbiter, &survey->baton) != DIR_DONE)
        return DIR_FAILED;
    survey->baton_verdict = judge_baton(parent->lock, survey, before, foreign_timeout);
    if (dir_baton_is_group(&survey->baton)) {
        size_t readers = 0;
        if (dir_readers_count(parent, &survey->baton, &readers) != DIR_DONE)
            return DIR_FAILED;
        if (readers == 0)
            survey->baton_verdict = DIR_DEAD;
    }
    return dir_survey_visible(parent, survey, foreign_timeout);
}

void dir_survey_holder(const dir_parent *parent, const dir_baton *baton, char *text, size_t size)
{
    dir_record record;
    if (dir_baton_is_group(baton))
        snprintf(text, size, "its readers");
    else if (dir_parent_read(parent, dir_work_path(parent, baton, DIR_WORK_RECORD).text, &record) ==
             0)
        dir_record_describe(&record, text, size);
    else
        snprintf(text, size, "pid %" PRIu64, baton->holder.pid);
}

int dir_owner(void *lock, const char *name, char *text, size_t size)
{
    (void)name;
    dir_parent parent;
    dir_survey survey;
    if (size == 0)
        return PLAIT_OK;
    text[0] = '\0';
    if (!dir_parent_open(&parent, lock)) {
        if (parent.code == PLAIT_ENOTFOUND)
            parent.code = PLAIT_OK;
    } else if (dir_survey_all(&parent, &survey, PLAIT_FOREVER) == DIR_DONE) {
        if (survey.baton.state == DIR_BATON_HELD && survey.baton_verdict != DIR_DEAD)
            dir_survey_holder(&parent, &survey.baton, text, size);
        else if (survey.visible_verdict != DIR_VACANT && survey.visible.obstacle == NULL)
            dir_record_describe(&survey.visible.record, text, size);
    }
    return dir_parent_close(&parent, PLAIT_OK);
}
