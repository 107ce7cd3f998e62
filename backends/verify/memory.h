/* What a worker's memory holds, and whose each part is. "The runtime" is the C and C++ libraries,
 * the loader, Plait and its plugins: they may write their own state. */
#ifndef VERIFY_MEMORY_H
#define VERIFY_MEMORY_H

#include <plait/plugin.h>

#include <link.h>
#include <stdbool.h>

/* For code that reads memory which is not its own. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))

typedef struct range {
    uintptr_t start;
    uintptr_t end;
} range;

static inline bool holds(range within, uintptr_t address)
{
    return address >= within.start && address < within.end;
}

/* memory.c */

/* A growing array that stays off the heap, since that is being examined. It starts zeroed. */
typedef struct list {
    unsigned char *data;
    size_t size;
    size_t capacity;
} list;

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot have them */
#define EACH(type, at, of)                                                                         \
    for (type *at = (type *)(void *)(of).data; (uintptr_t)at < (uintptr_t)(of).data + (of).size;   \
         at++)
/* NOLINTEND(bugprone-macro-parentheses) */
#define APPEND(type, to) (*(type *)verify_grow(&(to), sizeof(type)))

/* Returns the new room. Without memory it fails the job. */
void *verify_grow(list *self, size_t more);

typedef struct mapping {
    range at;
    bool shared;
    bool guarded; /* it lies just above a guard, as a thread's stack does */
    uint64_t offset;
    const char *path; /* "" if there is none */
} mapping;

/* The writable mappings in rising order, apart from lists. They last until the next call. */
const list *verify_mappings(void);
/* Whether the latest of those has the address. */
bool verify_is_mapped(range wanted);

/* images.c */

typedef struct segment {
    range at;
    enum { PROGRAMS, LIBCS, PLAITS } owner;
    bool per_thread; /* this thread's copy of an image's thread-local data */
} segment;

typedef struct variable {
    range at; /* one word, if it has no name */
    char name[256];
    const char *file;
    uintptr_t bias;
} variable;

/* Adds the writable segments of all images. */
void verify_segments(list *segments);
void verify_variable_at(uintptr_t address, variable *found);
/* The guard of a C++ static that is initialised on first use, or 0. */
uintptr_t verify_guard_of(const variable *guarded);
/* Whether the address is the runtime's though the program's image has it. Sets `extent`. */
bool verify_is_linkers(uintptr_t address, range *extent);
/* Adds the variables of a segment that no longer hold what their file does. */
void verify_changed_variables(range within, list *variables);
/* Gives a variable the value that its file has. */
void verify_reset(const variable *changed);
/* "`name` (file)". */
const char *verify_describe(const variable *known);

/* heap.c */

typedef enum place { GLOBAL, HEAP, STACK, MAPPED } place;

typedef struct block {
    range at;
    place kind;
    bool runtimes;
    uintptr_t control; /* where a thread's control block starts in its stack, or 0 */
} block;

/* Makes malloc give up what it has cached, which would pass for blocks in use. */
void verify_settle_heap(void);
/* The memory in use outside images and this thread's stack, in rising order. `kept` is more that
 * is Plait's, up to a NULL. The list lasts until the next call. */
const list *verify_blocks(const list *segments, const plait_job *job, const void *const *kept);
block *verify_block_at(uintptr_t address);

#endif
