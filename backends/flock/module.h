/* What the files of the flock backend share. */
#ifndef FLOCK_MODULE_H
#define FLOCK_MODULE_H

#include <plait/plugin.h>

#include <stdbool.h>
#include <sys/stat.h>

extern const plait_host *flock_host;

/* file.c: opening files in directories that other users may write to. */

/* Sets the error for an errno value, which is PLAIT_AGAIN if it may pass. */
int file_fail(int number, const char *doing, const char *path);
int file_open_fail(int number, const char *path);
/* Never follows a link, blocks or truncates. A descriptor above 2, or -1 with errno set. */
int file_open(const char *path, int access);
/* Creates the file, for whoever can write to its directory. -1 with errno set; EEXIST too. */
int file_create(const char *path);

/* bid.c: one open description of a lock file, and the wait for the kernel's lock on it. */

typedef struct bid bid;

bool bids_init(void);
/* Without `create`, a missing file gives PLAIT_OK and NULL. */
int bid_open(bid **made, const char *path, bool create);
/* PLAIT_ETIMEOUT, with no error set, if the lock is another's. */
int bid_lock(bid *b, double timeout);
/* PLAIT_ELOST, with no error set, if the path no longer names the file. */
int bid_verify(const bid *b);
const struct stat *bid_file(const bid *b);
/* Gives up the lock, or the wait for it. */
void bid_close(bid *b);

/* record.c: the side file that has the token and the holder. */

#define RECORD_SUFFIX ".plait-token"

typedef struct record {
    uint64_t token;
    bool held;
    char who[PLAIT_LOCK_TEXT_MAX];
} record;

/* With the lock held: fills in the claim's token and takeover, and gives a descriptor for
 * record_end, which closes it. */
int record_begin(plait_lock_claim *claim, int *fd);
void record_end(int fd, bool still_ours);
/* False if there is none that can be read. */
bool record_peek(const char *lock_path, record *found);

/* owner.c */

int flock_owner(void *lock, const char *name, char *text, size_t size);

#endif
