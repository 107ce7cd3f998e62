#include "base/thread.h"

#include <pthread.h>
#include <stdatomic.h>

PL_THREAD_LOCAL pl_thread pl_self;

typedef void exit_hook(void);
static exit_hook *_Atomic hooks[PL_EXIT_STAGES];
static pthread_key_t key;
static bool have_key;

/* A hook may ask for any stage again, so start over after each. */
static void thread_ends(void *unused)
{
    (void)unused;
    while (pl_self.exit_hooks != 0) {
        const int stage = __builtin_ctz(pl_self.exit_hooks);
        pl_self.exit_hooks &= ~(1U << stage);
        atomic_load_explicit(&hooks[stage], memory_order_relaxed)();
    }
}

static void make_key(void)
{
    have_key = pthread_key_create(&key, thread_ends) == 0;
}

void pl_at_thread_exit(pl_exit_stage stage, void (*hook)(void))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (pl_self.exit_hooks & 1U << stage)
        return;
    atomic_store_explicit(&hooks[stage], hook, memory_order_relaxed);
    pthread_once(&once, make_key);
    if (have_key && pthread_setspecific(key, &pl_self) == 0)
        pl_self.exit_hooks |= 1U << stage;
}
