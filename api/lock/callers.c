/* An export is three fields, then one for the key of each lock that is held:
 *
 *     the workers' backend; the caller's machine; the marks that it shares with its own callers */
#include "lock/callers.h"

#include "base/error.h"
#include "lock/choose.h"
#include "lock/hold.h"
#include "lock/jobs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

/* What a frame's `held` points at. */
typedef struct pl_callers {
    pl_reader keys;
    bool far; /* they are in other processes, and the rest tells of those */
    bool same_machine;
    plait_bytes choice;
    plait_bytes machine;
    plait_bytes marks;
    char bytes[];
} callers;

static callers *new_callers(const void *bytes, size_t size)
{
    callers *made = calloc(1, sizeof *made + size);
    if (made != NULL)
        made->keys = pl_reader_of((plait_bytes){memcpy(made->bytes, bytes, size), size});
    return made;
}

static const callers *find_far(const pl_frame *frame)
{
    for (; frame != NULL; frame = frame->parent)
        if (frame->held != NULL && frame->held->far)
            return frame->held;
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

static bool holds(const callers *them, const pl_entry *entry)
{
    for (pl_reader keys = them->keys; keys.left != 0;) {
        const plait_bytes key = pl_read_field(&keys);
        if (key.size == entry->key_size && memcmp(key.data, entry->key, key.size) == 0)
            return true;
    }
    return false;
}

static bool shares_mark(const callers *far, const pl_plugin *plugin)
{
    const uint64_t mark = pl_lock_mark(plugin);
    for (pl_reader marks = pl_reader_of(far->marks); marks.left >= sizeof mark;)
        if (pl_read_u64(&marks) == mark)
            return true;
    return false;
}

static bool reaches(const callers *far, const pl_entry *entry, plait_reach reach)
{
    switch (entry->backend.extent) {
    case PLAIT_LOCK_THREADS:
        return false;
    case PLAIT_LOCK_FORKS:
        return shares_mark(far, entry->plugin);
    case PLAIT_LOCK_HOST:
        return far->same_machine || reach == PLAIT_REACH_HOST;
    default:
        return true;
    }
}

int pl_callers_allow(const pl_frame *frame, const plait_lock *lock)
{
    const pl_entry *entry = lock->entry;
    const callers *far = find_far(frame);
    if (far != NULL && !reaches(far, entry, lock->reach))
        return pl_fail(PLAIT_EUNSUPPORTED,
                       "lock \"%s\" is on backend \"%s\", which does not reach from this worker to "
                       "the job's caller; open it under the job's scope, with lock.workers=auto",
                       lock->label, entry->plugin->plugin.name);
    while (frame != NULL && (frame->held == NULL || !holds(frame->held, entry)))
        frame = frame->parent;
    if (frame != NULL)
        return pl_fail(PLAIT_EDEADLOCK,
                       "lock \"%s\" is held by the caller of this item, which waits for the item; "
                       "release it before the job, or do not take it in the item",
                       lock->label);
    return PLAIT_OK;
}

int pl_locks_snapshot(struct pl_callers **held)
{
    pl_buffer keys = {0};
    for (const pl_held *at = pl_self.context.held; at != NULL; at = at->next)
        if (pl_held_granted(at))
            pl_buffer_add_field(&keys, at->entry->key, at->entry->key_size);
    const bool any = keys.size != 0 || keys.failed;
    *held = any && !keys.failed ? new_callers(keys.data, keys.size) : NULL;
    pl_buffer_free(&keys);
    return any && *held == NULL ? pl_fail_memory() : PLAIT_OK;
}

static void add_text(pl_buffer *out, const char *text)
{
    pl_buffer_add_field(out, text, strlen(text));
}

void pl_locks_export(const pl_frame *frame, pl_buffer *out)
{
    const char *choice = NULL;
    const char *origin = NULL;
    if (frame != NULL && pl_lock_inherited_choice(frame, &choice, &origin) != PLAIT_OK)
        out->failed = true;
    add_text(out, choice != NULL ? choice : "");

    const callers *far = find_far(frame);
    if (far != NULL) {
        add_text(out, far->same_machine ? far->machine.data : "");
        pl_buffer_add_field(out, far->marks.data, far->marks.size);
    } else {
        struct utsname system;
        add_text(out, this_machine(&system));
        pl_buffer marks = {0};
        pl_lock_add_marks(&marks);
        pl_buffer_add_field(out, marks.size != 0 ? marks.data : "", marks.size);
        out->failed |= marks.failed;
        pl_buffer_free(&marks);
    }
    for (; frame != NULL; frame = frame->parent)
        if (frame->held != NULL)
            pl_buffer_add(out, frame->held->keys.at, frame->held->keys.left);
}

int pl_locks_import(struct pl_callers **held, plait_bytes exported)
{
    *held = NULL;
    if (exported.size == 0)
        return PLAIT_OK;
    callers *far = new_callers(exported.data, exported.size);
    if (far == NULL)
        return pl_fail_memory();
    pl_reader reader = far->keys;
    far->far = true;
    far->choice = pl_read_field(&reader);
    far->machine = pl_read_field(&reader);
    far->marks = pl_read_field(&reader);
    far->keys = reader;
    while (reader.left != 0 && !reader.failed)
        pl_read_field(&reader);
    if (reader.failed) {
        free(far);
        return pl_fail(PLAIT_EBACKEND, "the job's list of its caller's locks is garbled");
    }
    struct utsname system;
    far->same_machine =
        far->machine.size != 0 && strcmp(far->machine.data, this_machine(&system)) == 0;
    *held = far;
    return PLAIT_OK;
}

void pl_locks_import_free(struct pl_callers *held)
{
    free(held);
}
