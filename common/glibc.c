/* glibc's internals. Each is a weak symbol, so that a release without it gets a fallback. */
#include "common/libc.h"

#ifdef __GLIBC__

#include "common/process.h"

#include <malloc.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio_ext.h>
#include <stdlib.h>

/* glibc exports these, and has no header for them. */
#define WEAK __attribute__((weak, visibility("default")))
extern void *__dso_handle;
WEAK int __cxa_thread_atexit_impl(void (*hook)(void *), void *argument, void *object);
WEAK void _IO_list_lock(void);
WEAK void _IO_list_unlock(void);
WEAK void *_IO_iter_begin(void);
WEAK void *_IO_iter_end(void);
WEAK void *_IO_iter_next(void *at);
WEAK FILE *_IO_iter_file(void *at);

static void leave(int status, void *hooks)
{
    ((const pl_exit_hooks *)hooks)->leave(status & 0xff);
}

void pl_exit_prepare(const pl_exit_hooks *hooks)
{
    static atomic_bool registered;
    if (atomic_load(&registered) || atomic_exchange(&registered, true))
        return;
    /* For an exit on a thread that an item has started. */
    if (on_exit(leave, (void *)hooks) != 0)
        atomic_store(&registered, false);
    /* glibc binds its own calloc on first use. Left to pl_exit_take_over, that costs every fork
     * eight page faults. */
    struct hsearch_data table = {0};
    if (hcreate_r(1, &table) != 0)
        hdestroy_r(&table);
}

/* A thread's destructors run before any atexit handler, so ours can still go ahead of them all.
 * That takes a lock which the fork may have left held, so it waits until an item does call exit. */
static void before_handlers(void *argument)
{
    const pl_exit_hooks *hooks = argument;
    if (hooks->begin() && on_exit(leave, argument) != 0)
        hooks->leave(-1);
}

bool pl_exit_take_over(const pl_exit_hooks *hooks)
{
    if (__cxa_thread_atexit_impl == NULL)
        return on_exit(leave, (void *)hooks) == 0;
    return __cxa_thread_atexit_impl(before_handlers, (void *)hooks, &__dso_handle) == 0;
}

/* This passes over streams that another thread has locked, where fflush(NULL) would wait. */
static void each_unwritten_stream(void (*visit)(FILE *stream))
{
    if (_IO_list_lock == NULL || _IO_list_unlock == NULL || _IO_iter_begin == NULL ||
        _IO_iter_end == NULL || _IO_iter_next == NULL || _IO_iter_file == NULL) {
        pl_if_unwritten(stdout, visit);
        pl_if_unwritten(stderr, visit);
        return;
    }
    _IO_list_lock();
    for (void *at = _IO_iter_begin(); at != _IO_iter_end(); at = _IO_iter_next(at))
        pl_if_unwritten(_IO_iter_file(at), visit);
    _IO_list_unlock();
}

void pl_streams_flush(void)
{
    each_unwritten_stream(pl_flush_locked);
}

/* glibc's fork has freed the locks. */
void pl_streams_disown(void)
{
    each_unwritten_stream(__fpurge);
}

size_t pl_heap_bytes(void)
{
    /* What lies in this thread's cache of small blocks counts as given out, so fill that first. */
    enum { SIZES = 64, EACH = 16 };
    void *volatile blocks[SIZES * EACH];
    for (size_t i = 0; i < SIZES * EACH; i++)
        blocks[i] = malloc(i / EACH * 16 + 24);
    for (size_t i = 0; i < SIZES * EACH; i++)
        free(blocks[i]);
#if __GLIBC_PREREQ(2, 33)
    const struct mallinfo2 heap = mallinfo2();
#else
    const struct mallinfo heap = mallinfo();
#endif
    return (size_t)heap.uordblks + (size_t)heap.hblkhd;
}

#endif
