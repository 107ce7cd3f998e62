/* No call empties glibc's list of spare stacks. It tells debuggers where its two lists of live
 * stacks are, and the spare ones' comes next. */
#include "keeper/stacks.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

typedef struct list_link {
    struct list_link *next;
    struct list_link *previous;
} list_link;

/* How glibc describes a member of one of its structs. */
typedef struct member {
    uint32_t bits;
    uint32_t count;
    uint32_t offset;
} member;

static list_link *spare;

/* In a static program there is no dlsym, but the linker can see the list itself. */
extern list_link static_spare __asm__("_dl_stack_cache")
    __attribute__((weak, visibility("hidden")));

/* To test a release, add it here and run `plait check --filter isolation/stacks fork` on it. */
static bool is_tested_release(void)
{
#ifdef __GLIBC__
    static const char *const tested[] = {"2.34", "2.36", "2.39", "2.41"};
    for (size_t i = 0; i < sizeof tested / sizeof *tested; i++)
        if (strcmp(gnu_get_libc_version(), tested[i]) == 0)
            return true;
#endif
    return false;
}

static void find_spare(void)
{
    if (!is_tested_release())
        return;
    spare = &static_spare;
    if (spare != NULL)
        return;
    char *const *globals = dlsym(RTLD_DEFAULT, "__nptl_rtld_global");
    const member *used = dlsym(RTLD_DEFAULT, "_thread_db_rtld_global__dl_stack_used");
    const member *user = dlsym(RTLD_DEFAULT, "_thread_db_rtld_global__dl_stack_user");
    if (globals == NULL || used == NULL || user == NULL)
        dlerror();
    else if (*globals != NULL && user->offset == used->offset + sizeof(list_link))
        spare = (list_link *)(void *)(*globals + user->offset) + 1;
}

void pl_stacks_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_spare);
}

static bool is_mapped(const list_link *node)
{
    const uintptr_t page = (uintptr_t)node & ~((uintptr_t)getpagesize() - 1);
    return (uintptr_t)node % _Alignof(list_link) == 0 && msync((void *)page, 1, MS_ASYNC) == 0;
}

void pl_stacks_preserve(void)
{
    if (spare == NULL || spare->next == spare)
        return;
    list_link *first = spare->next;
    list_link *last = spare->previous;
    /* A patched build may keep something else there. */
    if (!is_mapped(first) || !is_mapped(last) || first->previous != spare || last->next != spare)
        return;
    first->previous = last;
    last->next = first;
    spare->next = spare->previous = spare;
}
