/* The names and lines that a dir lock keeps on disk. See docs/lock-format.md. */
#ifndef DIR_RECORD_H
#define DIR_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DIR_ARBITER_SUFFIX ".plait"
#define DIR_RECORD_FILE "lock"
#define DIR_RECORD_MAX 4096U /* a longer file is not a lock's */

/* Some file systems allow names of only 143 bytes. */
typedef struct dir_name {
    char text[144];
} dir_name;

typedef struct dir_process {
    uint64_t pid;
    uint64_t start;  /* in clock ticks since boot; 0 if unknown */
    uint64_t domain; /* equal where `pid` and `start` mean the same; 0 if unknown */
} dir_process;

typedef enum dir_baton_state {
    DIR_BATON_HELD,
    DIR_BATON_FREE,
    DIR_BATON_LEFT /* free, but its last holder never released it */
} dir_baton_state;

typedef struct dir_baton {
    dir_baton_state state;
    uint64_t series; /* drawn when the arbiter is made */
    uint64_t generation;
    /* Only while it is held. */
    uint64_t beat;
    uint64_t nonce;
    uint64_t lease_ms; /* 0 for never */
    dir_process holder;
} dir_baton;

/* The baton of readers has no domain. Its pid is this plus their number of slots, which is no
 * process's, and its start is the first reader's generation. */
#define DIR_GROUP_PID 0x40000000U

static inline bool dir_baton_is_group(const dir_baton *baton)
{
    return baton->state == DIR_BATON_HELD && baton->holder.domain == 0 &&
           baton->holder.pid >= DIR_GROUP_PID;
}

typedef enum dir_entry {
    DIR_ENTRY_BATON,
    DIR_ENTRY_WORK,
    DIR_ENTRY_TRASH,
    DIR_ENTRY_SHARE,
    DIR_ENTRY_WRITER, /* that waits for readers */
    DIR_ENTRY_NEWER,  /* of a later version of the format */
    DIR_ENTRY_OTHER
} dir_entry;

dir_name dir_baton_name(const dir_baton *baton);
/* `kind` is DIR_ENTRY_WORK or DIR_ENTRY_TRASH. */
dir_name dir_work_name(const dir_baton *baton, dir_entry kind);
/* `kind` is DIR_ENTRY_SHARE or DIR_ENTRY_WRITER. */
dir_name dir_mark_name(const dir_baton *baton, dir_entry kind);
/* Classifies a name in the arbiter, and fills in as much of `baton` as it tells. */
dir_entry dir_entry_parse(const char *name, dir_baton *baton);
bool dir_baton_is_later(const dir_baton *baton, const dir_baton *than);
bool dir_baton_same_grant(const dir_baton *one, const dir_baton *other);

/* The bytes of a lock file, and a NUL. */
typedef struct dir_record {
    size_t size;
    char text[DIR_RECORD_MAX + 1];
} dir_record;

void dir_record_make(dir_record *record, const dir_baton *baton, const char *host, const char *who);
/* Changes the beat of a record that dir_record_parse accepts, and not its size. */
void dir_record_set_beat(dir_record *record, uint64_t beat);
/* False unless Plait wrote it. Fills in the series, generation, beat, nonce and pid. */
bool dir_record_parse(const dir_record *record, dir_baton *baton);
/* Says whose any record is, without control characters. `size` is at least 1. */
void dir_record_describe(const dir_record *record, char *text, size_t size);

#endif
