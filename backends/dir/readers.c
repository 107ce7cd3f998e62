/* Readers hold one grant together, whose baton names no process. Each has a share file beside it,
 * which it makes before it moves the baton. So whoever has read the baton, then found no share, and
 * then moved the baton, knows that no reader is in. */
#include "module.h"

#include "common/clock.h"
#include "common/hash.h"

#include <errno.h>

#define TRIES 100 /* a try fails only when another process gets ahead */
/* A writer's mark is a request and not a lock, so a silent one is not heeded for long. */
#define LONGEST_MARK_MS 3000U

static dir_path path_of(const dir_parent *parent, const dir_baton *baton, dir_entry kind)
{
    return dir_path_join(parent->lock->arbiter, dir_mark_name(baton, kind).text);
}

static uint64_t longer(uint64_t lease_ms, uint64_t other_ms)
{
    return lease_ms == 0 || other_ms == 0 ? 0 : lease_ms > other_ms ? lease_ms : other_ms;
}

typedef struct census {
    const dir_parent *parent;
    dir_entry kind;
    uint64_t since; /* earlier generations do not count */
    bool tidy;      /* delete what the dead have left */
    void (*each)(const struct census *self, const char *path);
    void *context;
    size_t count;
    uint64_t lease_ms; /* the longest */
    uint64_t fingerprint;
} census;

static void count_entry(const char *name, void *context)
{
    census *self = context;
    dir_baton entry;
    if (dir_entry_parse(name, &entry) != self->kind || entry.generation < self->since)
        return;
    const dir_path path = dir_path_join(self->parent->lock->arbiter, name);
    if (dir_process_is_dead(&self->parent->lock->self, &entry.holder)) {
        if (self->tidy)
            dir_parent_unlink(self->parent, path.text);
        return;
    }
    self->lease_ms = self->count++ == 0 ? entry.lease_ms : longer(self->lease_ms, entry.lease_ms);
    self->fingerprint += pl_hash(entry.nonce, &entry.beat, sizeof entry.beat);
    if (self->each != NULL)
        self->each(self, path.text);
}

static dir_outcome take_census(dir_parent *parent, census *self)
{
    const char *arbiter = parent->lock->arbiter;
    self->parent = parent;
    const int error = dir_parent_list(parent, arbiter, count_entry, self);
    return error == 0 || error == ENOENT ? DIR_DONE
                                         : dir_parent_fail(parent, error, "list", arbiter);
}

static census shares_of(const dir_baton *group)
{
    return (census){.kind = DIR_ENTRY_SHARE, .since = group->holder.start};
}

dir_outcome dir_readers_count(dir_parent *parent, const dir_baton *group, size_t *count)
{
    census shares = shares_of(group);
    const dir_outcome outcome = take_census(parent, &shares);
    *count = shares.count;
    return outcome;
}

static dir_outcome add_share(dir_parent *parent, dir_share *share, const char *who)
{
    dir_record record;
    dir_record_make(&record, &share->own, parent->lock->host, who);
    const dir_path path = path_of(parent, &share->own, DIR_ENTRY_SHARE);
    const int error = dir_parent_write(parent, path.text, &record, true);
    return dir_parent_outcome(parent, error == EEXIST ? 0 : error, "write in",
                              parent->lock->arbiter);
}

/* The nonce is the mover's, by which it knows a rename that NFS wrongly calls failed. */
static dir_baton next_beat(const dir_baton *group, const dir_share *share)
{
    dir_baton next = *group;
    next.beat = (next.beat + 1) & UINT32_MAX;
    next.nonce = share->own.nonce;
    return next;
}

static dir_outcome enter(dir_parent *parent, dir_share *share, const dir_baton *from,
                         const dir_baton *to, const char *who)
{
    share->since = to->holder.start;
    dir_outcome outcome = add_share(parent, share, who);
    if (outcome == DIR_DONE)
        outcome = dir_arbiter_move(parent, from, to);
    if (outcome != DIR_DONE)
        dir_parent_unlink(parent, path_of(parent, &share->own, DIR_ENTRY_SHARE).text);
    return outcome;
}

dir_outcome dir_readers_found(dir_parent *parent, dir_share *share, const dir_baton *mine,
                              unsigned slots, const char *who)
{
    share->own = *mine;
    dir_baton group = next_beat(mine, share);
    group.holder = (dir_process){.pid = DIR_GROUP_PID + slots, .start = mine->generation};
    return enter(parent, share, mine, &group, who);
}

dir_outcome dir_readers_join(dir_parent *parent, dir_share *share, const dir_baton *mine,
                             const dir_baton *group, const char *who)
{
    share->own = *mine;
    share->own.series = group->series;
    share->own.generation = group->generation + 1;
    dir_baton next = next_beat(group, share);
    next.generation = share->own.generation;
    next.lease_ms = longer(group->lease_ms, mine->lease_ms);
    return enter(parent, share, group, &next, who);
}

/* DIR_RACED if the share's group has ended. */
static dir_outcome find_group(dir_parent *parent, const dir_share *share, dir_baton *group)
{
    dir_arbiter_state state = DIR_ARBITER_NO_BATON;
    for (int tries = 0; tries < TRIES && state == DIR_ARBITER_NO_BATON; tries++)
        if (dir_arbiter_look(parent, &state, group) != DIR_DONE)
            return DIR_FAILED;
    return dir_baton_is_group(group) && group->series == share->own.series &&
                   group->holder.start == share->since
               ? DIR_DONE
               : DIR_RACED;
}

/* The first reader's grant, whose record and work directory serve them all. */
static dir_outcome find_first(dir_parent *parent, const dir_share *share, dir_visible *seen,
                              dir_baton *first)
{
    if (dir_visible_look(parent, seen) != DIR_DONE)
        return DIR_FAILED;
    return dir_record_parse(&seen->record, first) && first->series == share->own.series &&
                   first->generation == share->since
               ? DIR_DONE
               : DIR_RACED;
}

static dir_outcome too_busy(dir_parent *parent)
{
    return dir_parent_refuse(parent, PLAIT_AGAIN, "the readers of %s come and go too fast",
                             parent->lock->name);
}

dir_outcome dir_readers_beat(dir_parent *parent, const dir_share *share)
{
    dir_baton next;
    dir_outcome outcome = DIR_RACED;
    for (int tries = 0; outcome == DIR_RACED; tries++) {
        dir_baton group;
        outcome = tries < TRIES ? find_group(parent, share, &group) : too_busy(parent);
        if (outcome != DIR_DONE)
            return outcome;
        next = next_beat(&group, share);
        outcome = dir_arbiter_move(parent, &group, &next);
    }
    dir_visible seen;
    dir_baton first;
    if (outcome == DIR_DONE)
        outcome = find_first(parent, share, &seen, &first);
    return outcome == DIR_DONE ? dir_visible_beat(parent, &first, &seen, next.beat) : outcome;
}

/* It takes the baton for itself first, so that nobody joins a lock without a record. */
static dir_outcome close_group(dir_parent *parent, const dir_share *share, const dir_baton *group)
{
    dir_baton mine = next_beat(group, share);
    mine.holder = share->own.holder;
    mine.lease_ms = share->own.lease_ms;
    const dir_outcome outcome = dir_arbiter_move(parent, group, &mine);
    if (outcome != DIR_DONE)
        return outcome;
    dir_visible seen;
    dir_baton first;
    const bool found = find_first(parent, share, &seen, &first) == DIR_DONE;
    if (found)
        dir_visible_vacate(parent, &first);
    const dir_baton freed = {
        .state = DIR_BATON_FREE, .series = mine.series, .generation = mine.generation};
    dir_outcome moved = DIR_FAILED;
    for (int tries = 0; tries < 3 && moved == DIR_FAILED; tries++)
        moved = dir_arbiter_move(parent, &mine, &freed);
    if (found)
        dir_work_remove(parent, &first);
    return moved == DIR_FAILED ? moved : DIR_DONE;
}

/* The baton's lease is the longest of those who stay. */
static dir_outcome settle(dir_parent *parent, const dir_share *share, const dir_baton *group)
{
    census shares = shares_of(group);
    shares.tidy = true;
    if (take_census(parent, &shares) != DIR_DONE)
        return DIR_FAILED;
    if (shares.count == 0)
        return close_group(parent, share, group);
    dir_baton next = next_beat(group, share);
    next.lease_ms = shares.lease_ms;
    return next.lease_ms != group->lease_ms ? dir_arbiter_move(parent, group, &next) : DIR_DONE;
}

dir_outcome dir_readers_leave(dir_parent *parent, dir_share *share)
{
    dir_outcome outcome = DIR_RACED;
    for (int tries = 0; outcome == DIR_RACED; tries++) {
        dir_baton group;
        outcome = tries < TRIES ? find_group(parent, share, &group) : too_busy(parent);
        if (outcome == DIR_FAILED)
            return outcome;
        share->lasted |= outcome == DIR_DONE;
        const dir_path path = path_of(parent, &share->own, DIR_ENTRY_SHARE);
        const int error = dir_parent_unlink(parent, path.text);
        if (error != 0 && error != ENOENT)
            return dir_parent_fail(parent, error, "remove", path.text);
        if (outcome == DIR_RACED)
            return share->lasted ? DIR_DONE : DIR_RACED;
        outcome = settle(parent, share, &group);
    }
    return outcome;
}

void dir_mark_remove(const dir_parent *parent, dir_mark *mark)
{
    if (mark->written != 0)
        dir_parent_unlink(parent, path_of(parent, &mark->name, DIR_ENTRY_WRITER).text);
    mark->written = 0;
}

/* If that fails, the wait is only less fair. */
void dir_mark_renew(const dir_parent *parent, dir_mark *mark, const dir_baton *mine)
{
    static const dir_record nothing;
    const uint64_t lease_ms =
        mine->lease_ms != 0 && mine->lease_ms < LONGEST_MARK_MS ? mine->lease_ms : LONGEST_MARK_MS;
    const double now = dir_host->now();
    if (mark->written != 0 && now < mark->written + (double)lease_ms / 3e3)
        return;
    const dir_baton name = {.beat = (mark->name.beat + 1) & UINT32_MAX,
                            .nonce = mine->nonce,
                            .lease_ms = lease_ms,
                            .holder = mine->holder};
    dir_parent_write(parent, path_of(parent, &name, DIR_ENTRY_WRITER).text, &nothing, true);
    dir_mark_remove(parent, mark);
    *mark = (dir_mark){name, now};
}

static void remove_entry(const census *self, const char *path)
{
    dir_parent_unlink(self->parent, path);
}

dir_outcome dir_marks_heed(dir_parent *parent)
{
    const double before = dir_host->now();
    census marks = {.kind = DIR_ENTRY_WRITER, .tidy = true};
    const dir_outcome outcome = take_census(parent, &marks);
    if (outcome != DIR_DONE || marks.count == 0)
        return outcome;
    if (!dir_watch_stayed(parent->lock, &parent->lock->marks, marks.fingerprint, before,
                          (double)marks.lease_ms / 1e3))
        return DIR_RACED;
    return take_census(parent, &(census){.kind = DIR_ENTRY_WRITER, .each = remove_entry});
}

typedef struct listener {
    plait_lock_reader_fn *each;
    void *context;
} listener;

static void describe(const census *self, const char *path)
{
    const listener *to = self->context;
    dir_record record;
    char who[PLAIT_LOCK_TEXT_MAX];
    if (dir_parent_read(self->parent, path, &record) != 0)
        return;
    dir_record_describe(&record, who, sizeof who);
    to->each(who, to->context);
}

int dir_readers(void *lock, const char *name, plait_lock_reader_fn *each, void *context)
{
    (void)name;
    dir_parent parent;
    dir_arbiter_state state;
    dir_baton baton;
    if (!dir_parent_open(&parent, lock)) {
        if (parent.code == PLAIT_ENOTFOUND)
            parent.code = PLAIT_OK;
    } else if (dir_arbiter_look(&parent, &state, &baton) == DIR_DONE &&
               dir_baton_is_group(&baton)) {
        listener to = {each, context};
        census shares = shares_of(&baton);
        shares.each = describe;
        shares.context = &to;
        take_census(&parent, &shares);
    }
    return dir_parent_close(&parent, PLAIT_OK);
}
