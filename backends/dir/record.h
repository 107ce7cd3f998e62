/* The names and lines that a dir lock keeps on disk. See docs/lock-format.md. */
#ifndef PL_DIR_RECORD_H
#define PL_DIR_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PL_ARBITER_SUFFIX ".plait"
#define PL_RECORD_FILE "lock"
#define PL_RECORD_MAX 4096U /* a longer file is not a lock's */

/* Some file systems allow names of only 143 bytes. */
typedef struct pl_name {
    char text[144];
} pl_name;

typedef struct pl_process {
    uint64_t pid;
    uint64_t start;  /* in clock ticks since boot; 0 if unknown */
    uint64_t domain; /* equal where `pid` and `start` mean the same; 0 if unknown */
} pl_process;

typedef enum pl_baton_state {
    PL_BATON_HELD,
    PL_BATON_FREE,
    PL_BATON_LEFT /* free, but its last holder never released it */
} pl_baton_state;

typedef struct pl_baton {
    pl_baton_state state;
    uint64_t series; /* drawn when the arbiter is made */
    uint64_t generation;
    /* Only while it is held. */
    uint64_t beat;
    uint64_t nonce;
    uint64_t lease_ms; /* 0 for never */
    pl_process holder;
} pl_baton;

typedef enum pl_entry {
    PL_ENTRY_BATON,
    PL_ENTRY_WORK,
    PL_ENTRY_TRASH,
    PL_ENTRY_NEWER, /* of a later version of the format */
    PL_ENTRY_OTHER
} pl_entry;

pl_name pl_baton_name(const pl_baton *baton);
/* `kind` is PL_ENTRY_WORK or PL_ENTRY_TRASH. */
pl_name pl_work_name(const pl_baton *baton, pl_entry kind);
/* Classifies a name in the arbiter, and fills in as much of `baton` as it tells. */
pl_entry pl_entry_parse(const char *name, pl_baton *baton);
bool pl_baton_is_later(const pl_baton *baton, const pl_baton *than);
bool pl_baton_same_grant(const pl_baton *one, const pl_baton *other);

/* The bytes of a lock file, and a NUL. */
typedef struct pl_record {
    size_t size;
    char text[PL_RECORD_MAX + 1];
} pl_record;

void pl_record_make(pl_record *record, const pl_baton *baton, const char *host, const char *who);
/* Changes the beat of a record that pl_record_parse accepts, and not its size. */
void pl_record_set_beat(pl_record *record, uint64_t beat);
/* False unless Plait wrote it. Fills in the series, generation, beat, nonce and pid. */
bool pl_record_parse(const pl_record *record, pl_baton *baton);
/* Says whose any record is, without control characters. `size` is at least 1. */
void pl_record_describe(const pl_record *record, char *text, size_t size);

#endif
