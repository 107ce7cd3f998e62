#include "base/background.h"

#include "base/error.h"
#include "base/global.h"
#include "base/thread.h"
#include "common/futex.h"
#include "common/thread.h"

#include <stdlib.h>

#define MOST_IDLE 8U

enum { IDLE, BUSY, FINISHED, RETIRED };

/* Never freed, so a late futex wake-up can do no harm. */
struct pl_background {
    _Atomic uint32_t state;
    bool awaited;
    size_t stack_size;
    void (*body)(void *);
    void *argument;
    pl_background *next;
};

/* Under PL_GLOBAL_BACKGROUND. */
static pl_background *idle;   /* with a sleeping thread */
static pl_background *unused; /* with none */
static size_t idle_count;
/* The program's threads that have started work. Idle threads end with the last of them, since they
 * would keep the process alive. */
static size_t users;

static PL_THREAD_LOCAL enum { STRANGER, USER, OURS } role;

static void set_state(pl_background *background, uint32_t state)
{
    atomic_store(&background->state, state);
    pl_futex_wake(&background->state, 2);
}

static void put(pl_background **list, pl_background *background)
{
    background->next = *list;
    *list = background;
}

static void park(pl_background *background)
{
    pl_global_lock(PL_GLOBAL_BACKGROUND);
    if (idle_count < MOST_IDLE && users > 0) {
        atomic_store(&background->state, IDLE);
        put(&idle, background);
        idle_count++;
    } else {
        set_state(background, RETIRED);
    }
    pl_global_unlock(PL_GLOBAL_BACKGROUND);
}

static void forget(pl_background *background)
{
    pl_global_lock(PL_GLOBAL_BACKGROUND);
    put(&unused, background);
    pl_global_unlock(PL_GLOBAL_BACKGROUND);
}

static void *serve(void *argument)
{
    pl_background *background = argument;
    role = OURS;
    for (uint32_t state; (state = atomic_load(&background->state)) != RETIRED;) {
        if (state != BUSY) {
            pl_futex_wait(&background->state, state, PLAIT_FOREVER);
            continue;
        }
        background->body(background->argument);
        if (background->awaited)
            set_state(background, FINISHED);
        else
            park(background);
    }
    forget(background);
    return NULL;
}

static void in_child(void)
{
    while (idle != NULL) {
        pl_background *gone = idle;
        idle = gone->next;
        put(&unused, gone);
    }
    idle_count = 0;
    users = role == USER;
}

static void user_ends(void)
{
    pl_global_lock(PL_GLOBAL_BACKGROUND);
    role = STRANGER;
    users--;
    for (; users == 0 && idle != NULL; idle = idle->next, idle_count--)
        set_state(idle, RETIRED);
    pl_global_unlock(PL_GLOBAL_BACKGROUND);
}

static pl_background *take(size_t stack_size, bool *has_thread)
{
    pl_global_lock(PL_GLOBAL_BACKGROUND);
    pl_global_on_fork(PL_GLOBAL_BACKGROUND, in_child);
    /* A thread in an item may be a pool's, which in turn waits for ours to end. */
    if (role == STRANGER && pl_self.context.frame == NULL) {
        pl_at_thread_exit(PL_EXIT_BACKGROUND, user_ends);
        role = USER;
        users++;
    }
    pl_background **link = &idle;
    while (*link != NULL && (*link)->stack_size < stack_size)
        link = &(*link)->next;
    *has_thread = *link != NULL;
    if (*has_thread)
        idle_count--;
    else
        link = &unused;
    pl_background *background = *link;
    if (background != NULL)
        *link = background->next;
    pl_global_unlock(PL_GLOBAL_BACKGROUND);
    return background != NULL ? background : calloc(1, sizeof *background);
}

int pl_background_start(pl_background **handle, size_t stack_size, void (*body)(void *),
                        void *argument)
{
    bool has_thread = false;
    pl_background *background = take(stack_size, &has_thread);
    if (background == NULL)
        return pl_fail_memory();
    background->body = body;
    background->argument = argument;
    background->awaited = handle != NULL;
    if (has_thread) {
        set_state(background, BUSY);
    } else {
        background->stack_size = stack_size;
        atomic_store(&background->state, BUSY);
        pthread_t thread;
        const int number = pl_thread_spawn(&thread, stack_size, serve, background);
        if (number != 0) {
            forget(background);
            return pl_fail_errno(number, "cannot start a thread");
        }
        pthread_detach(thread);
    }
    if (handle != NULL)
        *handle = background;
    return PLAIT_OK;
}

void pl_background_wait(pl_background *handle)
{
    while (atomic_load(&handle->state) == BUSY)
        pl_futex_wait(&handle->state, BUSY, PLAIT_FOREVER);
    park(handle);
}
