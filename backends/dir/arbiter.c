/* The arbiter holds one baton, whose name is the lock's whole state and never repeats, so that
 * renaming it is a compare-and-swap. Each contender also has a work directory there. */
#include "module.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define LOOKS 3    /* a listing can miss a name that is being changed */
#define REMOVALS 4 /* a directory's owner may be putting something in it */

static dir_path baton_path(const char *arbiter, const dir_baton *baton)
{
    return dir_path_join(arbiter, dir_baton_name(baton).text);
}

static dir_path entry_path(const dir_site *site, const dir_baton *baton, dir_entry kind)
{
    return dir_path_join(site->lock->arbiter, dir_work_name(baton, kind).text);
}

dir_path dir_work_path(const dir_site *site, const dir_baton *baton, const char *file)
{
    return dir_path_join(entry_path(site, baton, DIR_ENTRY_WORK).text, file);
}

typedef struct listing {
    size_t count[DIR_ENTRY_OTHER + 1];
    dir_baton latest;
} listing;

static void note_entry(const char *name, void *context)
{
    listing *seen = context;
    dir_baton baton;
    const dir_entry kind = dir_entry_parse(name, &baton);
    seen->count[kind]++;
    if (kind == DIR_ENTRY_BATON &&
        (seen->count[kind] == 1 || dir_baton_is_later(&baton, &seen->latest)))
        seen->latest = baton;
}

dir_outcome dir_arbiter_look(dir_site *site, dir_arbiter_state *state, dir_baton *baton)
{
    const dir_lock *lock = site->lock;
    listing seen = {0};
    *state = DIR_ARBITER_ABSENT;
    *baton = (dir_baton){.state = DIR_BATON_FREE};
    for (int looks = 0; looks < LOOKS && seen.count[DIR_ENTRY_BATON] == 0; looks++) {
        seen = (listing){0};
        const int error = dir_site_list(site, lock->arbiter, note_entry, &seen);
        if (error != 0)
            return error == ENOENT ? DIR_DONE : dir_site_fail(site, error, "list", lock->arbiter);
    }
    if (seen.count[DIR_ENTRY_NEWER] > 0)
        return dir_site_refuse(site, PLAIT_EUNSUPPORTED,
                               "%s%s is in a later lock format than version 1; upgrade Plait",
                               lock->parent, lock->arbiter);
    if (seen.count[DIR_ENTRY_BATON] > 0) {
        *state = DIR_ARBITER_READY;
        *baton = seen.latest;
    } else if (seen.count[DIR_ENTRY_OTHER] > 0) {
        return dir_site_refuse(site, PLAIT_EINVAL,
                               "%s%s should hold the lock's state, but has other files; move it "
                               "away, or choose another name",
                               lock->parent, lock->arbiter);
    } else if (seen.count[DIR_ENTRY_WORK] + seen.count[DIR_ENTRY_TRASH] > 0) {
        *state = DIR_ARBITER_NO_BATON;
    }
    return DIR_DONE;
}

/* Starting from the clock keeps tokens rising after an arbiter was deleted, if clocks are sane. */
static uint64_t first_generation(void)
{
    struct timespec now;
    if (clock_gettime(CLOCK_REALTIME, &now) != 0 || now.tv_sec < 0)
        return 0;
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

dir_outcome dir_arbiter_create(dir_site *site)
{
    static const dir_record nothing;
    const dir_baton baton = {
        .state = DIR_BATON_FREE, .series = dir_nonce() >> 32, .generation = first_generation()};
    char draft[48];
    snprintf(draft, sizeof draft, ".new-%016" PRIx64 DIR_ARBITER_SUFFIX, dir_nonce());
    const dir_path file = baton_path(draft, &baton);

    int error = dir_site_mkdir(site, draft);
    if (error == 0 || error == EEXIST)
        error = dir_site_write(site, file.text, &nothing, true);
    if (error == 0)
        error = dir_site_rename(site, draft, site->lock->arbiter);
    if (error == 0)
        return DIR_DONE;
    dir_site_unlink(site, file.text);
    dir_site_rmdir(site, draft);
    dir_arbiter_state state;
    dir_baton other;
    if (dir_arbiter_look(site, &state, &other) != DIR_DONE)
        return DIR_FAILED;
    return state == DIR_ARBITER_READY ? DIR_DONE
                                      : dir_site_fail(site, error, "create", site->lock->arbiter);
}

dir_outcome dir_arbiter_move(dir_site *site, const dir_baton *from, const dir_baton *to)
{
    const char *arbiter = site->lock->arbiter;
    const int error =
        dir_site_rename(site, baton_path(arbiter, from).text, baton_path(arbiter, to).text);
    if (error == 0)
        return DIR_DONE;
    /* NFS can report a failure for a rename that happened. */
    dir_arbiter_state state;
    dir_baton now;
    if (dir_arbiter_look(site, &state, &now) != DIR_DONE)
        return DIR_FAILED;
    if (state == DIR_ARBITER_READY && now.nonce == to->nonce && !dir_baton_is_later(&now, to) &&
        !dir_baton_is_later(to, &now))
        return DIR_DONE;
    return dir_site_miss(site, error, "rename a file in", arbiter);
}

dir_outcome dir_work_create(dir_site *site, const dir_baton *baton, const dir_record *record)
{
    const dir_path work = dir_work_path(site, baton, "");
    const dir_path file = dir_work_path(site, baton, DIR_WORK_RECORD);
    int error = dir_site_mkdir(site, work.text);
    /* The name is ours alone: an earlier try left it, or NFS repeated the request. */
    if (error == EEXIST) {
        dir_site_unlink(site, file.text);
        error = 0;
    }
    if (error == 0)
        error = dir_site_write(site, file.text, record, true);
    return dir_site_miss(site, error, "write in", site->lock->arbiter);
}

/* By name, never by listing: nothing but a lock is ever deleted. */
int dir_work_delete_evicted(const dir_site *site, const char *evicted)
{
    struct stat info;
    int error = dir_site_stat(site, evicted, &info);
    if (error == 0 && S_ISDIR(info.st_mode)) {
        error = dir_site_unlink(site, dir_path_join(evicted, DIR_RECORD_FILE).text);
        if (error == 0 || error == ENOENT)
            error = dir_site_rmdir(site, evicted);
    } else if (error == 0) {
        error = dir_site_unlink(site, evicted);
    }
    return error == ENOENT ? 0 : error;
}

static int delete_work(const dir_site *site, const char *work)
{
    struct stat info;
    int error = dir_site_stat(site, work, &info);
    if (error == 0 && S_ISDIR(info.st_mode)) {
        dir_site_unlink(site, dir_path_join(work, DIR_WORK_RECORD).text);
        dir_work_delete_evicted(site, dir_path_join(work, DIR_WORK_EVICTED).text);
        error = dir_site_rmdir(site, work);
    } else if (error == 0) {
        error = dir_site_unlink(site, work);
    }
    return error == ENOENT ? 0 : error;
}

int dir_work_remove(const dir_site *site, const dir_baton *baton)
{
    const dir_path work = dir_work_path(site, baton, "");
    int error = ENOTEMPTY;
    for (int tries = 0; tries < REMOVALS && error == ENOTEMPTY; tries++)
        error = delete_work(site, work.text);
    /* What is left is open on this NFS client, or not ours to delete. A new name will do. */
    if (error == ENOTEMPTY)
        error = dir_site_rename(site, work.text, entry_path(site, baton, DIR_ENTRY_TRASH).text);
    return error == ENOENT ? 0 : error;
}

typedef struct sweep {
    const dir_site *site;
    uint64_t generation;
    int error;
} sweep;

static void sweep_entry(const char *name, void *context)
{
    sweep *self = context;
    dir_baton baton;
    const dir_entry kind = dir_entry_parse(name, &baton);
    if (baton.generation >= self->generation)
        return;
    const dir_path path = dir_path_join(self->site->lock->arbiter, name);
    if (kind == DIR_ENTRY_WORK && self->error == 0)
        self->error = dir_work_remove(self->site, &baton);
    else if (kind == DIR_ENTRY_TRASH)
        delete_work(self->site, path.text);
    else if (kind == DIR_ENTRY_BATON && self->generation != DIR_ALL_WORK)
        dir_site_unlink(self->site, path.text); /* a copy, as from a backup */
}

dir_outcome dir_arbiter_sweep(dir_site *site, uint64_t generation)
{
    sweep self = {site, generation, 0};
    const int error = dir_site_list(site, site->lock->arbiter, sweep_entry, &self);
    return dir_site_miss(site, error != 0 ? error : self.error, "clean", site->lock->arbiter);
}
