/* The arbiter holds one baton, whose name is the lock's whole state and never repeats, so that
 * renaming it is a compare-and-swap. Each contender also has a work directory there. */
#include "module.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define LOOKS 3    /* a listing can miss a name that is being changed */
#define REMOVALS 4 /* a directory's owner may be putting something in it */

static pl_path baton_path(const char *arbiter, const pl_baton *baton)
{
    return pl_path_join(arbiter, pl_baton_name(baton).text);
}

static pl_path entry_path(const pl_site *site, const pl_baton *baton, pl_entry kind)
{
    return pl_path_join(site->lock->arbiter, pl_work_name(baton, kind).text);
}

pl_path pl_work_path(const pl_site *site, const pl_baton *baton, const char *file)
{
    return pl_path_join(entry_path(site, baton, PL_ENTRY_WORK).text, file);
}

typedef struct listing {
    size_t count[PL_ENTRY_OTHER + 1];
    pl_baton latest;
} listing;

static void note_entry(const char *name, void *context)
{
    listing *seen = context;
    pl_baton baton;
    const pl_entry kind = pl_entry_parse(name, &baton);
    seen->count[kind]++;
    if (kind == PL_ENTRY_BATON &&
        (seen->count[kind] == 1 || pl_baton_is_later(&baton, &seen->latest)))
        seen->latest = baton;
}

pl_outcome pl_arbiter_look(pl_site *site, pl_arbiter_state *state, pl_baton *baton)
{
    const pl_lock *lock = site->lock;
    listing seen = {0};
    *state = PL_ARBITER_ABSENT;
    *baton = (pl_baton){.state = PL_BATON_FREE};
    for (int looks = 0; looks < LOOKS && seen.count[PL_ENTRY_BATON] == 0; looks++) {
        seen = (listing){0};
        const int error = pl_site_list(site, lock->arbiter, note_entry, &seen);
        if (error != 0)
            return error == ENOENT ? PL_DONE : pl_site_fail(site, error, "list", lock->arbiter);
    }
    if (seen.count[PL_ENTRY_NEWER] > 0)
        return pl_site_refuse(site, PLAIT_EUNSUPPORTED,
                              "%s%s is in a later lock format than version 1; upgrade Plait",
                              lock->parent, lock->arbiter);
    if (seen.count[PL_ENTRY_BATON] > 0) {
        *state = PL_ARBITER_READY;
        *baton = seen.latest;
    } else if (seen.count[PL_ENTRY_OTHER] > 0) {
        return pl_site_refuse(site, PLAIT_EINVAL,
                              "%s%s should hold the lock's state, but has other files; move it "
                              "away, or choose another name",
                              lock->parent, lock->arbiter);
    } else if (seen.count[PL_ENTRY_WORK] + seen.count[PL_ENTRY_TRASH] > 0) {
        *state = PL_ARBITER_NO_BATON;
    }
    return PL_DONE;
}

/* Starting from the clock keeps tokens rising after an arbiter was deleted, if clocks are sane. */
static uint64_t first_generation(void)
{
    struct timespec now;
    if (clock_gettime(CLOCK_REALTIME, &now) != 0 || now.tv_sec < 0)
        return 0;
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

pl_outcome pl_arbiter_create(pl_site *site)
{
    static const pl_record nothing;
    const pl_baton baton = {
        .state = PL_BATON_FREE, .series = pl_nonce() >> 32, .generation = first_generation()};
    char draft[48];
    snprintf(draft, sizeof draft, ".new-%016" PRIx64 PL_ARBITER_SUFFIX, pl_nonce());
    const pl_path file = baton_path(draft, &baton);

    int error = pl_site_mkdir(site, draft);
    if (error == 0 || error == EEXIST)
        error = pl_site_write(site, file.text, &nothing, true);
    if (error == 0)
        error = pl_site_rename(site, draft, site->lock->arbiter);
    if (error == 0)
        return PL_DONE;
    pl_site_unlink(site, file.text);
    pl_site_rmdir(site, draft);
    pl_arbiter_state state;
    pl_baton other;
    if (pl_arbiter_look(site, &state, &other) != PL_DONE)
        return PL_FAILED;
    return state == PL_ARBITER_READY ? PL_DONE
                                     : pl_site_fail(site, error, "create", site->lock->arbiter);
}

pl_outcome pl_arbiter_move(pl_site *site, const pl_baton *from, const pl_baton *to)
{
    const char *arbiter = site->lock->arbiter;
    const int error =
        pl_site_rename(site, baton_path(arbiter, from).text, baton_path(arbiter, to).text);
    if (error == 0)
        return PL_DONE;
    /* NFS can report a failure for a rename that happened. */
    pl_arbiter_state state;
    pl_baton now;
    if (pl_arbiter_look(site, &state, &now) != PL_DONE)
        return PL_FAILED;
    if (state == PL_ARBITER_READY && now.nonce == to->nonce && !pl_baton_is_later(&now, to) &&
        !pl_baton_is_later(to, &now))
        return PL_DONE;
    return pl_site_miss(site, error, "rename a file in", arbiter);
}

pl_outcome pl_work_create(pl_site *site, const pl_baton *baton, const pl_record *record)
{
    const pl_path work = pl_work_path(site, baton, "");
    const pl_path file = pl_work_path(site, baton, PL_WORK_RECORD);
    int error = pl_site_mkdir(site, work.text);
    /* The name is ours alone: an earlier try left it, or NFS repeated the request. */
    if (error == EEXIST) {
        pl_site_unlink(site, file.text);
        error = 0;
    }
    if (error == 0)
        error = pl_site_write(site, file.text, record, true);
    return pl_site_miss(site, error, "write in", site->lock->arbiter);
}

/* By name, never by listing: nothing but a lock is ever deleted. */
int pl_work_delete_evicted(const pl_site *site, const char *evicted)
{
    struct stat info;
    int error = pl_site_stat(site, evicted, &info);
    if (error == 0 && S_ISDIR(info.st_mode)) {
        error = pl_site_unlink(site, pl_path_join(evicted, PL_RECORD_FILE).text);
        if (error == 0 || error == ENOENT)
            error = pl_site_rmdir(site, evicted);
    } else if (error == 0) {
        error = pl_site_unlink(site, evicted);
    }
    return error == ENOENT ? 0 : error;
}

static int delete_work(const pl_site *site, const char *work)
{
    struct stat info;
    int error = pl_site_stat(site, work, &info);
    if (error == 0 && S_ISDIR(info.st_mode)) {
        pl_site_unlink(site, pl_path_join(work, PL_WORK_RECORD).text);
        pl_work_delete_evicted(site, pl_path_join(work, PL_WORK_EVICTED).text);
        error = pl_site_rmdir(site, work);
    } else if (error == 0) {
        error = pl_site_unlink(site, work);
    }
    return error == ENOENT ? 0 : error;
}

int pl_work_remove(const pl_site *site, const pl_baton *baton)
{
    const pl_path work = pl_work_path(site, baton, "");
    int error = ENOTEMPTY;
    for (int tries = 0; tries < REMOVALS && error == ENOTEMPTY; tries++)
        error = delete_work(site, work.text);
    /* What is left is open on this NFS client, or not ours to delete. A new name will do. */
    if (error == ENOTEMPTY)
        error = pl_site_rename(site, work.text, entry_path(site, baton, PL_ENTRY_TRASH).text);
    return error == ENOENT ? 0 : error;
}

typedef struct sweep {
    const pl_site *site;
    uint64_t generation;
    int error;
} sweep;

static void sweep_entry(const char *name, void *context)
{
    sweep *self = context;
    pl_baton baton;
    const pl_entry kind = pl_entry_parse(name, &baton);
    if (baton.generation >= self->generation)
        return;
    const pl_path path = pl_path_join(self->site->lock->arbiter, name);
    if (kind == PL_ENTRY_WORK && self->error == 0)
        self->error = pl_work_remove(self->site, &baton);
    else if (kind == PL_ENTRY_TRASH)
        delete_work(self->site, path.text);
    else if (kind == PL_ENTRY_BATON && self->generation != PL_ALL_WORK)
        pl_site_unlink(self->site, path.text); /* a copy, as from a backup */
}

pl_outcome pl_arbiter_sweep(pl_site *site, uint64_t generation)
{
    sweep self = {site, generation, 0};
    const int error = pl_site_list(site, site->lock->arbiter, sweep_entry, &self);
    return pl_site_miss(site, error != 0 ? error : self.error, "clean", site->lock->arbiter);
}
