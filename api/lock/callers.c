/* An export is three fields, then one for the key of each lock that is held:
 *
 *     the workers' backend; the caller's machine; the marks that it shares with its own callers
 *
 * After the key's last NUL comes the way in which it is held, in decimal, unless that is 0. */
#include "lock/callers.h"

#include "base/error.h"
#include "base/shared.h"
#include "lock/hold.h"
#include "lock/jobs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

/* What a frame's `held` points at. */
typedef struct callers {
    struct pl_callers base;
    struct callers *outer; /* in `snapshots` */
    pl_reader keys;
    bool far; /* they are in other processes, and the rest tells of those */
    bool same_machine;
    plait_bytes choice;
    plait_bytes machine;
    plait_bytes marks;
    char bytes[];
} callers;

/* Of the jobs that this thread has begun as a holder, innermost first. */
static PL_THREAD_LOCAL callers *snapshots;

/* Only ever grows, under PL_GLOBAL_LOCKS. */
static struct {
    const pl_plugin *plugin;
    uint64_t mark;
} marks[PL_MAX_LISTED];
static atomic_size_t mark_count;

static uint64_t mark_of(const pl_plugin *plugin)
{
    for (size_t i = atomic_load(&mark_count); i-- > 0;)
        if (marks[i].plugin == plugin)
            return marks[i].mark;
    return 0;
}

void pl_callers_mark(const pl_plugin *plugin)
{
    if (plugin->plugin.lock == NULL || plugin->lock.extent != PLAIT_LOCK_FORKS)
        return;
    pl_global_lock(PL_GLOBAL_LOCKS);
    const size_t count = atomic_load(&mark_count);
    if (count < PL_MAX_LISTED && mark_of(plugin) == 0) {
        marks[count].plugin = plugin;
        const uint64_t shared = pl_shared_id(plugin->plugin.name);
        marks[count].mark = shared != 0 ? shared : pl_random() | 1U;
        atomic_store(&mark_count, count + 1);
    }
    pl_global_unlock(PL_GLOBAL_LOCKS);
}

static const callers *callers_of(const pl_frame *frame)
{
    return (const callers *)frame->held;
}

static callers *new_callers(const void *bytes, size_t size)
{
    callers *made = calloc(1, sizeof *made + size);
    if (made != NULL)
        made->keys = pl_reader_of((plait_bytes){memcpy(made->bytes, bytes, size), size});
    return made;
}

/* Reads the next lock, and returns its way. */
static size_t read_key(pl_reader *keys, plait_bytes *key)
{
    *key = pl_read_field(keys);
    const char *bytes = key->data;
    size_t way = 0;
    for (size_t unit = 1; key->size > 0 && bytes[key->size - 1] != '\0'; unit *= 10)
        way += unit * (size_t)(bytes[--key->size] - '0');
    return way;
}

static void add_key(pl_buffer *keys, const pl_held *held)
{
    const pl_lock_state *state = held->state;
    pl_buffer field = {0};
    pl_buffer_add(&field, state->key, state->key_size);
    if (held->claim.shared)
        pl_buffer_printf(&field, "%zu", pl_held_way(held));
    keys->failed |= field.failed;
    if (!field.failed)
        pl_buffer_add_field(keys, field.data, field.size);
    pl_buffer_free(&field);
}

/* Gives them a hold for each key. Frees them on failure. */
static int add_holds(callers *them, struct pl_callers **held)
{
    size_t count = 0;
    pl_reader keys = them->keys;
    for (; keys.left != 0 && !keys.failed; count++)
        pl_read_field(&keys);
    pl_hold *holds = count > 0 ? calloc(count, sizeof *holds) : NULL;
    if (keys.failed || (count > 0 && holds == NULL)) {
        free(holds);
        free(them);
        return keys.failed
                   ? pl_fail(PLAIT_EBACKEND, "the job's list of its caller's locks is garbled")
                   : pl_fail_memory();
    }
    keys = them->keys;
    for (size_t i = 0; i < count; i++) {
        plait_bytes key;
        const size_t way = read_key(&keys, &key);
        holds[i] = (pl_hold){.next = i + 1 < count ? &holds[i + 1] : NULL,
                             .resource = pl_lock_way(pl_lock_resource(key.data, key.size), way),
                             .stamp = pl_fork_stamp(),
                             .kind = PL_HOLD_LOCK};
    }
    them->base.holds = holds;
    *held = &them->base;
    return PLAIT_OK;
}

static const callers *find_far(const pl_frame *frame)
{
    for (; frame != NULL; frame = frame->parent)
        if (frame->held != NULL && callers_of(frame)->far)
            return callers_of(frame);
    return NULL;
}

static const char *this_machine(struct utsname *system)
{
    return uname(system) == 0 ? system->nodename : "";
}

const char *pl_callers_choice(const pl_frame *frame)
{
    const callers *far = find_far(frame);
    return far != NULL && far->choice.size != 0 ? far->choice.data : NULL;
}

typedef struct tally {
    size_t writers;
    size_t readers;
    size_t slots;
} tally;

static tally count_holds(const pl_frame *frame, const pl_lock_state *state)
{
    tally count = {0};
    for (; frame != NULL; frame = frame->parent) {
        if (frame->held == NULL)
            continue;
        for (pl_reader keys = callers_of(frame)->keys; keys.left != 0;) {
            plait_bytes key;
            const size_t way = read_key(&keys, &key);
            if (key.size != state->key_size || memcmp(key.data, state->key, key.size) != 0)
                continue;
            count.writers += way == PL_WAY_EXCLUSIVE;
            count.readers += way == PL_WAY_READER;
            count.slots += way >= PL_WAY_FIRST_SLOT;
        }
    }
    return count;
}

static bool shares_mark(const callers *far, const pl_plugin *plugin)
{
    const uint64_t own = mark_of(plugin);
    /* A fresh worker has inherited no mark, but may have the plugin's memory. */
    const uint64_t mark = own != 0 ? own : pl_shared_id(plugin->plugin.name);
    for (pl_reader theirs = pl_reader_of(far->marks); theirs.left >= sizeof mark;)
        if (pl_read_u64(&theirs) == mark)
            return true;
    return false;
}

static bool reaches(const callers *far, const pl_lock_state *state, plait_reach reach)
{
    switch (state->backend.extent) {
    case PLAIT_LOCK_THREADS:
        return false;
    case PLAIT_LOCK_FORKS:
        return shares_mark(far, state->plugin);
    case PLAIT_LOCK_HOST:
        return far->same_machine || reach == PLAIT_REACH_HOST;
    default:
        return true;
    }
}

int pl_callers_allow(const pl_frame *frame, const plait_lock *lock, plait_lock_claim *claim)
{
    const pl_lock_state *state = lock->state;
    const callers *far = find_far(frame);
    if (far != NULL && !reaches(far, state, lock->reach))
        return pl_fail(PLAIT_EUNSUPPORTED,
                       "lock \"%s\" is on backend \"%s\", which does not reach from this worker to "
                       "the job's caller; open it under the job's scope, with lock.workers=auto",
                       lock->label, state->plugin->plugin.name);
    const tally held = count_holds(frame, state);
    claim->overtakes = held.readers + held.slots != 0;
    if (held.writers != 0 || (claim->overtakes && !claim->shared) ||
        (claim->slots != 0 && held.slots >= claim->slots))
        return pl_fail(PLAIT_EDEADLOCK,
                       "lock \"%s\" is held by the caller of this item, which waits for the item; "
                       "release it before the job, or do not take it in the item",
                       lock->label);
    return PLAIT_OK;
}

int pl_locks_snapshot(struct pl_callers **held)
{
    *held = NULL;
    pl_buffer keys = {0};
    for (pl_hold *hold = pl_self.context.held; hold != NULL; hold = hold->next) {
        pl_held *own = pl_held_of(hold);
        own->fast_serial = 0; /* so that its release goes through pl_callers_forget */
        if (pl_held_granted(own))
            add_key(&keys, own);
    }
    if (keys.size == 0 && !keys.failed)
        return PLAIT_OK;
    callers *made = keys.failed ? NULL : new_callers(keys.data, keys.size);
    pl_buffer_free(&keys);
    const int code = made != NULL ? add_holds(made, held) : pl_fail_memory();
    if (*held != NULL) {
        ((callers *)*held)->outer = snapshots;
        snapshots = (callers *)*held;
    }
    return code;
}

void pl_callers_forget(uint64_t resource)
{
    for (const callers *them = snapshots; them != NULL; them = them->outer)
        for (pl_hold *hold = them->base.holds; hold != NULL; hold = hold->next)
            if (hold->resource == resource)
                hold->resource = 0;
}

static void add_text(pl_buffer *out, const char *text)
{
    pl_buffer_add_field(out, text, strlen(text));
}

void pl_callers_export(const pl_frame *frame, const char *choice, pl_buffer *out)
{
    add_text(out, choice);
    const callers *far = find_far(frame);
    if (far != NULL) {
        add_text(out, far->same_machine ? far->machine.data : "");
        pl_buffer_add_field(out, far->marks.data, far->marks.size);
    } else {
        struct utsname system;
        add_text(out, this_machine(&system));
        uint64_t own[PL_MAX_LISTED];
        const size_t count = atomic_load(&mark_count);
        for (size_t i = 0; i < count; i++)
            own[i] = marks[i].mark;
        pl_buffer_add_field(out, own, count * sizeof *own);
    }
    for (; frame != NULL; frame = frame->parent)
        if (frame->held != NULL)
            pl_buffer_add(out, callers_of(frame)->keys.at, callers_of(frame)->keys.left);
}

int pl_locks_import(struct pl_callers **held, plait_bytes exported)
{
    *held = NULL;
    if (exported.size == 0)
        return PLAIT_OK;
    callers *far = new_callers(exported.data, exported.size);
    if (far == NULL)
        return pl_fail_memory();
    far->far = true;
    far->choice = pl_read_field(&far->keys);
    far->machine = pl_read_field(&far->keys);
    far->marks = pl_read_field(&far->keys);
    struct utsname system;
    far->same_machine = !far->keys.failed && far->machine.size != 0 &&
                        strcmp(far->machine.data, this_machine(&system)) == 0;
    return add_holds(far, held);
}

void pl_locks_import_free(struct pl_callers *held)
{
    if (held == NULL)
        return;
    if ((callers *)held == snapshots)
        snapshots = snapshots->outer;
    free(held->holds);
    free(held);
}
