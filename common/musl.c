/* For musl, and any other C library that is not glibc. */
#include "common/libc.h"

#ifndef __GLIBC__

#include "common/image.h"
#include "common/process.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static const pl_exit_hooks *_Atomic exit_hooks;

void pl_exit_notify(int status)
{
    const pl_exit_hooks *hooks = atomic_load(&exit_hooks);
    if (hooks != NULL && hooks->begin())
        hooks->leave(status);
}

/* For an exit that does not pass through musl_exit.c, as in a program that dlopens Plait. */
static void notify_without_status(void)
{
    pl_exit_notify(-1);
}

void pl_exit_prepare(const pl_exit_hooks *hooks)
{
    (void)hooks;
}

/* musl's fork frees the lock of atexit. */
bool pl_exit_take_over(const pl_exit_hooks *hooks)
{
    atomic_store(&exit_hooks, hooks);
    return atexit(notify_without_status) == 0;
}

void pl_streams_flush(void)
{
    fflush(NULL);
}

/* The start of musl's FILE. Open streams are on a list, newest first, but for the standard three.
 */
typedef struct stream {
    void *buffering[13];
    struct stream *newer;
    struct stream *older;
    int descriptor;
    int child;
    long depth; /* of flockfile */
    int width;
    int owner; /* a thread's id and a flag, or 0, or -1 if the stream needs no locks */
} stream;

#define OWNER_ID 0x3fffffff

/* Whether two streams that were just opened look as they would with that layout. */
static bool is_as_expected(FILE *first, FILE *second)
{
    const stream *older = (const stream *)(void *)first;
    const stream *newer = (const stream *)(void *)second;
    flockfile(second);
    const bool expected = newer->older == older && older->newer == newer && newer->depth == 1 &&
                          newer->owner == syscall(SYS_gettid);
    funlockfile(second);
    return expected;
}

static void discard(FILE *file)
{
    __fpurge(file);
}

static void disown(FILE *file)
{
    stream *inside = (stream *)(void *)file;
    if (inside->owner > 0 && syscall(SYS_tgkill, getpid(), inside->owner & OWNER_ID, 0) != 0 &&
        errno == ESRCH) {
        inside->owner = 0;
        inside->depth = 0;
    }
    pl_if_unwritten(file, discard);
}

void pl_streams_disown(void)
{
    FILE *first = fmemopen(NULL, 1, "w+");
    FILE *second = fmemopen(NULL, 1, "w+");
    if (first != NULL && second != NULL && is_as_expected(first, second)) {
        disown(stdin);
        disown(stdout);
        disown(stderr);
        for (stream *each = (stream *)(void *)first; each != NULL; each = each->older)
            disown((FILE *)(void *)each);
    } else {
        pl_if_unwritten(stdout, discard);
        pl_if_unwritten(stderr, discard);
    }
    if (first != NULL)
        fclose(first);
    if (second != NULL)
        fclose(second);
}

/* musl-gcc links the unwinder of a compiler that was built for glibc, and that calls this function
 * of glibc's. The struct is as on its 64-bit targets. */
typedef struct found_object {
    unsigned long long flags;
    void *start;
    void *end;
    void *link_map;
    void *unwind_table;
} found_object;

int _dl_find_object(void *address, found_object *found);
int _dl_find_object(void *address, found_object *found)
{
    pl_image image;
    if (!pl_image_at((uintptr_t)address, &image))
        return -1;
    for (size_t i = 0; i < image.segment_count; i++) {
        if (image.segments[i].p_type == PT_GNU_EH_FRAME) {
            *found =
                (found_object){.unwind_table = (void *)(image.bias + image.segments[i].p_vaddr)};
            return 0;
        }
    }
    return -1;
}

size_t pl_heap_bytes(void)
{
    return 0;
}

#endif
