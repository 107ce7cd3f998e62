/* Counting one piece of a file, and joining the counts of neighbouring pieces. */
#ifndef WC_COUNT_H
#define WC_COUNT_H

#include <plait.h>

#include <stdbool.h>

/* One item of the map. It holds no pointers, so it can travel to another machine. */
typedef struct wc_piece {
    int64_t offset;
    int64_t length; /* -1 for the last piece, which reads to the end */
    int64_t file_size;
    int64_t file_time;
    char path[]; /* absolute */
} wc_piece;

typedef struct wc_counts {
    uint64_t lines;
    uint64_t words;
    uint64_t bytes;
    int32_t error;  /* why the file could not be read, or 0 */
    uint16_t first; /* the kinds of the outermost bytes that start or end a word */
    uint16_t last;
} wc_counts;

/* Set at start-up in a worker that is not a copy of the caller. */
extern bool wc_is_serving;

/* The map's function: a wc_piece in, a wc_counts out. */
int wc_count_piece(const plait_call *call);

/* Counts up to `length` bytes from where `fd` is; with -1, to the end. */
wc_counts wc_count_fd(int fd, int64_t length);

/* Adds the text that follows. A word that spans both counts once. */
void wc_append(wc_counts *counts, const wc_counts *next);

#endif
