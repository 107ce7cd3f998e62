/* The arbiter holds one baton, whose name is the lock's whole state and never repeats, so that
 * renaming it is a compare-and-swap. Each contender also has a work directory there. */
#include "module.h"

#include "common/clock.h"
#include "common/hash.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define LOOKS 3    /* a listing can miss a name that is being changed */
#define REMOVALS 4 /* a directory's owner may be putting something in it */

static dir_path baton_path(const char *arbiter, const dir_baton *baton)
{
    return dir_path_join(arbiter, dir_baton_name(baton).text);
}

static dir_path entry_path(const dir_parent *parent, const dir_baton *baton, dir_entry kind)
{
    return dir_path_join(parent->lock->arbiter, dir_work_name(baton, kind).text);
}

dir_path dir_work_path(const dir_parent *parent, const dir_baton *baton, const char *file)
{
    return dir_path_join(entry_path(parent, baton, DIR_ENTRY_WORK).text, file);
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

dir_outcome dir_arbiter_look(dir_parent *parent, dir_arbiter_state *state, dir_baton *baton)
{
    const dir_lock *lock = parent->lock;
    listing seen = {0};
    *state = DIR_ARBITER_ABSENT;
    *baton = (dir_baton){.state = DIR_BATON_FREE};
    for (int looks = 0; looks < LOOKS && seen.count[DIR_ENTRY_BATON] == 0; looks++) {
        seen = (listing){0};
        const int error = dir_parent_list(parent, lock->arbiter, note_entry, &seen);
        if (error != 0)
            return error == ENOENT ? DIR_DONE
                                   : dir_parent_fail(parent, error, "list", lock->arbiter);
    }
    if (seen.count[DIR_ENTRY_NEWER] > 0)
        return dir_parent_refuse(parent, PLAIT_EUNSUPPORTED,
                                 "%s%s is in a later lock format than version 1; upgrade Plait",
                                 lock->directory, lock->arbiter);
    if (seen.count[DIR_ENTRY_BATON] > 0) {
        *state = DIR_ARBITER_READY;
        *baton = seen.latest;
    } else if (seen.count[DIR_ENTRY_OTHER] > 0) {
        return dir_parent_refuse(parent, PLAIT_EINVAL,
                                 "%s%s should hold the lock's state, but has other files; move it "
                                 "away, or choose another name",
                                 lock->directory, lock->arbiter);
    } else if (seen.count[DIR_ENTRY_WORK] + seen.count[DIR_ENTRY_TRASH] +
                   seen.count[DIR_ENTRY_SHARE] + seen.count[DIR_ENTRY_WRITER] >
               0) {
        *state = DIR_ARBITER_NO_BATON;
    }
    return DIR_DONE;
}

dir_outcome dir_arbiter_create(dir_parent *parent)
{
    static const dir_record nothing;
    /* Starting from the clock keeps tokens rising after an arbiter was deleted. */
    const dir_baton baton = {.state = DIR_BATON_FREE,
                             .series = pl_random() >> 32,
                             .generation = pl_nanoseconds(CLOCK_REALTIME) / 1000};
    char draft[48];
    snprintf(draft, sizeof draft, ".new-%016" PRIx64 DIR_ARBITER_SUFFIX, pl_random());
    const dir_path file = baton_path(draft, &baton);

    int error = dir_parent_mkdir(parent, draft);
    if (error == 0 || error == EEXIST)
        error = dir_parent_write(parent, file.text, &nothing, true);
    if (error == 0)
        error = dir_parent_rename(parent, draft, parent->lock->arbiter);
    if (error == 0)
        return DIR_DONE;
    dir_parent_unlink(parent, file.text);
    dir_parent_rmdir(parent, draft);
    dir_arbiter_state state;
    dir_baton other;
    if (dir_arbiter_look(parent, &state, &other) != DIR_DONE)
        return DIR_FAILED;
    return state == DIR_ARBITER_READY
               ? DIR_DONE
               : dir_parent_fail(parent, error, "create", parent->lock->arbiter);
}

dir_outcome dir_arbiter_move(dir_parent *parent, const dir_baton *from, const dir_baton *to)
{
    const char *arbiter = parent->lock->arbiter;
    const int error =
        dir_parent_rename(parent, baton_path(arbiter, from).text, baton_path(arbiter, to).text);
    if (error == 0)
        return DIR_DONE;
    /* NFS can report a failure for a rename that happened. */
    dir_arbiter_state state;
    dir_baton now;
    if (dir_arbiter_look(parent, &state, &now) != DIR_DONE)
        return DIR_FAILED;
    if (state == DIR_ARBITER_READY && now.nonce == to->nonce && !dir_baton_is_later(&now, to) &&
        !dir_baton_is_later(to, &now))
        return DIR_DONE;
    return dir_parent_outcome(parent, error, "rename a file in", arbiter);
}

dir_outcome dir_work_create(dir_parent *parent, const dir_baton *baton, const dir_record *record)
{
    const dir_path work = dir_work_path(parent, baton, "");
    const dir_path file = dir_work_path(parent, baton, DIR_WORK_RECORD);
    int error = dir_parent_mkdir(parent, work.text);
    /* The name is ours alone: an earlier try left it, or NFS repeated the request. */
    if (error == EEXIST) {
        dir_parent_unlink(parent, file.text);
        error = 0;
    }
    if (error == 0)
        error = dir_parent_write(parent, file.text, record, true);
    return dir_parent_outcome(parent, error, "write in", parent->lock->arbiter);
}

/* By name, never by listing: nothing but a lock is ever deleted. */
int dir_work_delete_evicted(const dir_parent *parent, const char *evicted)
{
    struct stat info;
    int error = dir_parent_stat(parent, evicted, &info);
    if (error == 0 && S_ISDIR(info.st_mode)) {
        error = dir_parent_unlink(parent, dir_path_join(evicted, DIR_RECORD_FILE).text);
        if (error == 0 || error == ENOENT)
            error = dir_parent_rmdir(parent, evicted);
    } else if (error == 0) {
        error = dir_parent_unlink(parent, evicted);
    }
    return error == ENOENT ? 0 : error;
}

static int delete_work(const dir_parent *parent, const char *work)
{
    struct stat info;
    int error = dir_parent_stat(parent, work, &info);
    if (error == 0 && S_ISDIR(info.st_mode)) {
        dir_parent_unlink(parent, dir_path_join(work, DIR_WORK_RECORD).text);
        dir_work_delete_evicted(parent, dir_path_join(work, DIR_WORK_EVICTED).text);
        error = dir_parent_rmdir(parent, work);
    } else if (error == 0) {
        error = dir_parent_unlink(parent, work);
    }
    return error == ENOENT ? 0 : error;
}

int dir_work_remove(const dir_parent *parent, const dir_baton *baton)
{
    const dir_path work = dir_work_path(parent, baton, "");
    int error = ENOTEMPTY;
    for (int tries = 0; tries < REMOVALS && error == ENOTEMPTY; tries++)
        error = delete_work(parent, work.text);
    /* What is left is open on this NFS client, or not ours to delete. Renaming it is enough. */
    if (error == ENOTEMPTY)
        error =
            dir_parent_rename(parent, work.text, entry_path(parent, baton, DIR_ENTRY_TRASH).text);
    return error == ENOENT ? 0 : error;
}

typedef struct sweep {
    const dir_parent *parent;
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
    const dir_path path = dir_path_join(self->parent->lock->arbiter, name);
    if (kind == DIR_ENTRY_WORK && self->error == 0)
        self->error = dir_work_remove(self->parent, &baton);
    else if (kind == DIR_ENTRY_TRASH)
        delete_work(self->parent, path.text);
    else if (kind == DIR_ENTRY_SHARE ||
             kind == (self->generation == DIR_ALL_WORK ? DIR_ENTRY_WRITER : DIR_ENTRY_BATON))
        dir_parent_unlink(self->parent, path.text); /* an older baton is a copy, as from a backup */
}

dir_outcome dir_arbiter_sweep(dir_parent *parent, uint64_t generation)
{
    sweep self = {parent, generation, 0};
    const int error = dir_parent_list(parent, parent->lock->arbiter, sweep_entry, &self);
    return dir_parent_outcome(parent, error != 0 ? error : self.error, "clean",
                              parent->lock->arbiter);
}
