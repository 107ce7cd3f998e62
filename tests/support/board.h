/* Memory in which a test and its workers, forked or not, tell each other what happens. */
#ifndef TESTS_SUPPORT_BOARD_H
#define TESTS_SUPPORT_BOARD_H

#include "support/events.h"

#define MOST_ITEMS 2000

typedef struct notice_board {
    atomic_uint waiting; /* items that have come to where they hang, wait or misbehave */
    atomic_uint go;
    atomic_uint runs[MOST_ITEMS];
    _Atomic pid_t pids[MOST_ITEMS]; /* of the process that last ran each item */
    atomic_uint events;             /* this and the next are for the test's own use */
    _Atomic uint64_t token;
} notice_board;
extern notice_board *board;

/* Sets `board`: shared with all who open the same file, or with descendants if `path` is NULL. */
void board_open(const char *path);

#endif
