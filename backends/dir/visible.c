/* The lock as Theano knows it: a directory with one file. A step that takes a record away, or puts
 * one there, has its other end in our work directory, so it fails once a successor has swept. */
#include "module.h"

#include "common/hash.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static void note_entry(const char *name, void *context)
{
    dir_visible *seen = context;
    if (strcmp(name, DIR_RECORD_FILE) == 0)
        seen->state = DIR_VISIBLE_RECORD;
    else
        seen->obstacle = "it is a directory with other files in it";
}

/* Times are only compared for equality, so clocks need not agree. */
static uint64_t fingerprint_of(const struct stat *info, const dir_record *record)
{
    const uint64_t parts[] = {(uint64_t)info->st_ino, (uint64_t)info->st_ctim.tv_sec,
                              (uint64_t)info->st_ctim.tv_nsec};
    return pl_hash(pl_hash(0, parts, sizeof parts), record->text, record->size);
}

static int read_record(const dir_parent *parent, const char *path, dir_visible *seen,
                       struct stat *info)
{
    const int error = dir_parent_stat(parent, path, info);
    if (error != 0)
        return error;
    if (S_ISREG(info->st_mode) && info->st_size <= DIR_RECORD_MAX)
        return dir_parent_read(parent, path, &seen->record);
    seen->obstacle = "the entry \"" DIR_RECORD_FILE "\" in it is not a lock file";
    return 0;
}

static dir_outcome look_at(dir_parent *parent, const char *path, dir_visible *seen)
{
    struct stat info;
    seen->state = DIR_VISIBLE_ABSENT;
    seen->obstacle = NULL;
    seen->fingerprint = 0;
    seen->record.size = 0;
    seen->record.text[0] = '\0';
    int error = dir_parent_stat(parent, path, &info);
    if (error != 0)
        return error == ENOENT ? DIR_DONE : dir_parent_fail(parent, error, "read", path);

    seen->state = DIR_VISIBLE_EMPTY;
    if (S_ISDIR(info.st_mode))
        error = dir_parent_list(parent, path, note_entry, seen);
    else
        seen->obstacle = "a file of that name is in the way";
    if (error == 0 && seen->state == DIR_VISIBLE_RECORD)
        error = read_record(parent, dir_path_join(path, DIR_RECORD_FILE).text, seen, &info);
    /* What is going away, or is closed to us, counts as somebody's. */
    if (error != 0 && error != ENOENT && error != EACCES)
        return dir_parent_fail(parent, error, "read", path);
    seen->fingerprint = fingerprint_of(&info, &seen->record);
    return DIR_DONE;
}

dir_outcome dir_visible_look(dir_parent *parent, dir_visible *seen)
{
    return look_at(parent, parent->lock->base, seen);
}

dir_outcome dir_visible_refuse(dir_parent *parent, const dir_visible *seen)
{
    return dir_parent_refuse(parent, PLAIT_EINVAL,
                             "%s is not a dir lock: %s; move it away, or choose another name",
                             parent->lock->name, seen->obstacle);
}

/* Returns 0 or an errno value. NFS can report a failure for a rename that happened. */
static int take_out(const dir_parent *parent, const char *path, const dir_path *evicted)
{
    struct stat info;
    int error = dir_work_delete_evicted(parent, evicted->text);
    if (error != 0)
        return error;
    error = dir_parent_rename(parent, path, evicted->text);
    return error == 0 || dir_parent_stat(parent, evicted->text, &info) == 0 ? 0 : error;
}

static bool same_record(const dir_record *one, const dir_record *other)
{
    return one->size == other->size && memcmp(one->text, other->text, one->size) == 0;
}

/* The directory changed hands between our look and our rename. Making a new one first keeps us
 * from replacing one that somebody else has just made. */
static void put_back(const dir_parent *parent, const dir_path *evicted)
{
    const char *base = parent->lock->base;
    if (dir_parent_mkdir(parent, base) == 0 && dir_parent_rename(parent, evicted->text, base) != 0)
        dir_parent_rmdir(parent, base);
}

/* In a sticky parent only its owner can move the directory, but anybody the file in it. */
static dir_outcome evict_file(dir_parent *parent, const dir_path *evicted, const dir_visible *seen)
{
    const dir_path file = dir_path_join(parent->lock->base, DIR_RECORD_FILE);
    const dir_outcome outcome =
        dir_parent_outcome(parent, take_out(parent, file.text, evicted), "remove", file.text);
    if (outcome != DIR_DONE)
        return outcome;
    dir_record taken;
    dir_parent_read(parent, evicted->text, &taken);
    if (same_record(&taken, &seen->record))
        return DIR_DONE;
    dir_parent_rename(parent, evicted->text, file.text);
    return DIR_RACED;
}

/* Only an empty directory can be removed, so this needs no fence. */
static dir_outcome evict_empty(dir_parent *parent, bool *emptied)
{
    const char *base = parent->lock->base;
    const int error = dir_parent_rmdir(parent, base);
    if (error == 0 || error == ENOENT)
        return DIR_DONE;
    dir_visible now = {0};
    const int closed = dir_parent_list(parent, base, note_entry, &now);
    if (closed != 0)
        return dir_parent_outcome(parent, closed, "read", base);
    if (error == ENOTEMPTY)
        return DIR_RACED;
    *emptied = error == EPERM;
    return *emptied ? DIR_DONE : dir_parent_fail(parent, error, "remove", base);
}

static dir_outcome evict_record(dir_parent *parent, const dir_path *evicted,
                                const dir_visible *seen, bool *immovable)
{
    const char *base = parent->lock->base;
    const int error = take_out(parent, base, evicted);
    *immovable = error == EPERM;
    if (error != 0)
        return *immovable ? DIR_DONE : dir_parent_outcome(parent, error, "remove", base);

    dir_visible taken;
    const dir_outcome outcome = look_at(parent, evicted->text, &taken);
    if (outcome == DIR_DONE && taken.state == DIR_VISIBLE_RECORD && taken.obstacle == NULL &&
        same_record(&taken.record, &seen->record))
        return DIR_DONE;
    put_back(parent, evicted);
    return outcome == DIR_DONE ? DIR_RACED : outcome;
}

dir_outcome dir_visible_evict(dir_parent *parent, const dir_baton *mine, const dir_visible *seen,
                              bool *emptied)
{
    *emptied = false;
    if (seen->state == DIR_VISIBLE_ABSENT)
        return DIR_DONE;
    if (seen->state == DIR_VISIBLE_EMPTY)
        return evict_empty(parent, emptied);
    const dir_path evicted = dir_work_path(parent, mine, DIR_WORK_EVICTED);
    const dir_outcome outcome = evict_record(parent, &evicted, seen, emptied);
    if (*emptied)
        return evict_file(parent, &evicted, seen);
    /* Now, since NFS keeps a file while a waiter reads it, and the release needs this name. */
    if (outcome == DIR_DONE)
        dir_work_delete_evicted(parent, evicted.text);
    return outcome;
}

dir_outcome dir_visible_check(dir_parent *parent, const dir_baton *mine, dir_visible *seen)
{
    dir_baton shown;
    if (dir_visible_look(parent, seen) != DIR_DONE)
        return DIR_FAILED;
    return dir_record_parse(&seen->record, &shown) && dir_baton_same_grant(&shown, mine)
               ? DIR_DONE
               : DIR_RACED;
}

/* Never a rename onto the directory, which would replace one that Theano has just made. */
dir_outcome dir_visible_publish(dir_parent *parent, const dir_baton *mine, bool emptied)
{
    const char *base = parent->lock->base;
    int error = emptied ? 0 : dir_parent_mkdir(parent, base);
    if (error == EEXIST)
        return DIR_RACED;
    if (error == 0 && linkat(parent->fd, dir_work_path(parent, mine, DIR_WORK_RECORD).text,
                             parent->fd, dir_path_join(base, DIR_RECORD_FILE).text, 0) != 0)
        error = errno;
    dir_visible seen;
    if (error == 0 || dir_visible_check(parent, mine, &seen) == DIR_DONE)
        return DIR_DONE;
    dir_parent_rmdir(parent, base);
    return error == EEXIST ? DIR_RACED : dir_parent_outcome(parent, error, "create", base);
}

/* A directory that we cannot move keeps our record, which the next generation knows to be stale.
 * One that has gained other files stays where it is, without the record. */
dir_outcome dir_visible_vacate(dir_parent *parent, const dir_baton *mine)
{
    dir_visible seen;
    bool immovable = false;
    const dir_path evicted = dir_work_path(parent, mine, DIR_WORK_EVICTED);
    const dir_outcome outcome = dir_visible_check(parent, mine, &seen);
    if (outcome != DIR_DONE)
        return outcome;
    return seen.obstacle != NULL ? evict_file(parent, &evicted, &seen)
                                 : evict_record(parent, &evicted, &seen, &immovable);
}

dir_outcome dir_visible_beat(dir_parent *parent, const dir_baton *mine, dir_visible *seen,
                             uint64_t beat)
{
    const dir_path file = dir_work_path(parent, mine, DIR_WORK_RECORD);
    dir_record_set_beat(&seen->record, beat);
    return dir_parent_outcome(parent, dir_parent_write(parent, file.text, &seen->record, false),
                              "write", file.text);
}
