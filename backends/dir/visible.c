/* The lock as Theano knows it: a directory with one file. A step that takes a record away, or puts
 * one there, has its other end in our work directory, so it fails once a successor has swept. */
#include "module.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static void note_entry(const char *name, void *context)
{
    pl_visible *seen = context;
    if (strcmp(name, PL_RECORD_FILE) == 0)
        seen->state = PL_VISIBLE_RECORD;
    else
        seen->obstacle = "it is a directory with other files in it";
}

/* Times are only compared for equality, so clocks need not agree. */
static uint64_t mark_of(const struct stat *info, const pl_record *record)
{
    const uint64_t parts[] = {(uint64_t)info->st_ino, (uint64_t)info->st_ctim.tv_sec,
                              (uint64_t)info->st_ctim.tv_nsec};
    return pl_hash(pl_hash(0, parts, sizeof parts), record->text, record->size);
}

static int read_record(const pl_site *site, const char *path, pl_visible *seen, struct stat *info)
{
    const int error = pl_site_stat(site, path, info);
    if (error != 0)
        return error;
    if (S_ISREG(info->st_mode) && info->st_size <= PL_RECORD_MAX)
        return pl_site_read(site, path, &seen->record);
    seen->obstacle = "the entry \"" PL_RECORD_FILE "\" in it is not a lock file";
    return 0;
}

static pl_outcome look_at(pl_site *site, const char *path, pl_visible *seen)
{
    struct stat info;
    seen->state = PL_VISIBLE_ABSENT;
    seen->obstacle = NULL;
    seen->mark = 0;
    seen->record.size = 0;
    seen->record.text[0] = '\0';
    int error = pl_site_stat(site, path, &info);
    if (error != 0)
        return error == ENOENT ? PL_DONE : pl_site_fail(site, error, "read", path);

    seen->state = PL_VISIBLE_EMPTY;
    if (S_ISDIR(info.st_mode))
        error = pl_site_list(site, path, note_entry, seen);
    else
        seen->obstacle = "a file of that name is in the way";
    if (error == 0 && seen->state == PL_VISIBLE_RECORD)
        error = read_record(site, pl_path_join(path, PL_RECORD_FILE).text, seen, &info);
    /* What is going away, or is closed to us, counts as somebody's. */
    if (error != 0 && error != ENOENT && error != EACCES)
        return pl_site_fail(site, error, "read", path);
    seen->mark = mark_of(&info, &seen->record);
    return PL_DONE;
}

pl_outcome pl_visible_look(pl_site *site, pl_visible *seen)
{
    return look_at(site, site->lock->base, seen);
}

pl_outcome pl_visible_refuse(pl_site *site, const pl_visible *seen)
{
    return pl_site_refuse(site, PLAIT_EINVAL,
                          "%s is not a dir lock: %s; move it away, or choose another name",
                          site->lock->name, seen->obstacle);
}

/* Returns 0 or an errno value. NFS can report a failure for a rename that happened. */
static int take_out(const pl_site *site, const char *path, const pl_path *evicted)
{
    struct stat info;
    int error = pl_work_delete_evicted(site, evicted->text);
    if (error != 0)
        return error;
    error = pl_site_rename(site, path, evicted->text);
    return error == 0 || pl_site_stat(site, evicted->text, &info) == 0 ? 0 : error;
}

static bool same_record(const pl_record *one, const pl_record *other)
{
    return one->size == other->size && memcmp(one->text, other->text, one->size) == 0;
}

/* The directory changed hands between our look and our rename. Making a new one first keeps us
 * from replacing one that somebody else has just made. */
static void put_back(const pl_site *site, const pl_path *evicted)
{
    const char *base = site->lock->base;
    if (pl_site_mkdir(site, base) == 0 && pl_site_rename(site, evicted->text, base) != 0)
        pl_site_rmdir(site, base);
}

/* In a sticky parent only its owner can move the directory, but anybody the file in it. */
static pl_outcome evict_file(pl_site *site, const pl_path *evicted, const pl_visible *seen)
{
    const pl_path file = pl_path_join(site->lock->base, PL_RECORD_FILE);
    const pl_outcome outcome =
        pl_site_miss(site, take_out(site, file.text, evicted), "remove", file.text);
    if (outcome != PL_DONE)
        return outcome;
    pl_record taken;
    pl_site_read(site, evicted->text, &taken);
    if (same_record(&taken, &seen->record))
        return PL_DONE;
    pl_site_rename(site, evicted->text, file.text);
    return PL_RACED;
}

/* Only an empty directory can be removed, so this needs no fence. */
static pl_outcome evict_empty(pl_site *site, bool *emptied)
{
    const char *base = site->lock->base;
    const int error = pl_site_rmdir(site, base);
    if (error == 0 || error == ENOENT)
        return PL_DONE;
    pl_visible now = {0};
    const int closed = pl_site_list(site, base, note_entry, &now);
    if (closed != 0)
        return pl_site_miss(site, closed, "read", base);
    if (error == ENOTEMPTY)
        return PL_RACED;
    *emptied = error == EPERM;
    return *emptied ? PL_DONE : pl_site_fail(site, error, "remove", base);
}

static pl_outcome evict_record(pl_site *site, const pl_path *evicted, const pl_visible *seen,
                               bool *pinned)
{
    const char *base = site->lock->base;
    const int error = take_out(site, base, evicted);
    *pinned = error == EPERM;
    if (error != 0)
        return *pinned ? PL_DONE : pl_site_miss(site, error, "remove", base);

    pl_visible taken;
    const pl_outcome outcome = look_at(site, evicted->text, &taken);
    if (outcome == PL_DONE && taken.state == PL_VISIBLE_RECORD && taken.obstacle == NULL &&
        same_record(&taken.record, &seen->record))
        return PL_DONE;
    put_back(site, evicted);
    return outcome == PL_DONE ? PL_RACED : outcome;
}

pl_outcome pl_visible_evict(pl_site *site, const pl_baton *mine, const pl_visible *seen,
                            bool *emptied)
{
    *emptied = false;
    if (seen->state == PL_VISIBLE_ABSENT)
        return PL_DONE;
    if (seen->state == PL_VISIBLE_EMPTY)
        return evict_empty(site, emptied);
    const pl_path evicted = pl_work_path(site, mine, PL_WORK_EVICTED);
    const pl_outcome outcome = evict_record(site, &evicted, seen, emptied);
    if (*emptied)
        return evict_file(site, &evicted, seen);
    /* Now, since NFS keeps a file while a waiter reads it, and the release needs this name. */
    if (outcome == PL_DONE)
        pl_work_delete_evicted(site, evicted.text);
    return outcome;
}

pl_outcome pl_visible_check(pl_site *site, const pl_baton *mine, pl_visible *seen)
{
    pl_baton shown;
    if (pl_visible_look(site, seen) != PL_DONE)
        return PL_FAILED;
    return pl_record_parse(&seen->record, &shown) && pl_baton_same_grant(&shown, mine) ? PL_DONE
                                                                                       : PL_RACED;
}

/* Never a rename onto the directory, which would replace one that Theano has just made. */
pl_outcome pl_visible_publish(pl_site *site, const pl_baton *mine, bool emptied)
{
    const char *base = site->lock->base;
    int error = emptied ? 0 : pl_site_mkdir(site, base);
    if (error == EEXIST)
        return PL_RACED;
    if (error == 0 && linkat(site->fd, pl_work_path(site, mine, PL_WORK_RECORD).text, site->fd,
                             pl_path_join(base, PL_RECORD_FILE).text, 0) != 0)
        error = errno;
    pl_visible seen;
    if (error == 0 || pl_visible_check(site, mine, &seen) == PL_DONE)
        return PL_DONE;
    pl_site_rmdir(site, base);
    return error == EEXIST ? PL_RACED : pl_site_miss(site, error, "create", base);
}

/* A directory that we cannot move keeps our record, which the next generation knows to be stale.
 * One that has gained other files stays where it is, without the record. */
pl_outcome pl_visible_vacate(pl_site *site, const pl_baton *mine)
{
    pl_visible seen;
    bool pinned = false;
    const pl_path evicted = pl_work_path(site, mine, PL_WORK_EVICTED);
    const pl_outcome outcome = pl_visible_check(site, mine, &seen);
    if (outcome != PL_DONE)
        return outcome;
    return seen.obstacle != NULL ? evict_file(site, &evicted, &seen)
                                 : evict_record(site, &evicted, &seen, &pinned);
}
