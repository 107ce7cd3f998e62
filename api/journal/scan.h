/* Reads a journal's files, record by record, and steps over what is damaged. */
#ifndef PL_JOURNAL_SCAN_H
#define PL_JOURNAL_SCAN_H

#include "journal/format.h"

#include <sys/stat.h>

typedef struct pl_scan {
    int fd;
    uint64_t at;  /* where the next record is looked for */
    uint64_t end; /* nothing is read from here on */
    int error;    /* the errno value that ended it early, or 0 */
    pl_buffer window;
    uint64_t window_at;
} pl_scan;

/* Calls `each` with the path of every file of the journal, the oldest first, until it fails. */
int pl_journal_files(const char *directory, int (*each)(const char *path, void *context),
                     void *context);

/* Readies `scan` for all of the file, whose size `*status` gives. A file that has gone, or has no
 * header, has no records. One of a newer format is refused. pl_scan_close must follow. */
int pl_scan_open(pl_scan *scan, const char *path, struct stat *status);
/* The next sound record, which lasts until the next call. */
bool pl_scan_next(pl_scan *scan, pl_journal_record *record);
/* Those bytes of the file, which last until the next call; NULL if they are not all there. */
const char *pl_scan_bytes(pl_scan *scan, uint64_t offset, uint64_t size);
/* Fails if a read has. */
int pl_scan_check(const pl_scan *scan, const char *path);
void pl_scan_close(pl_scan *scan);

#endif
