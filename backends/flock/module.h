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

/* Not for plait_plugin_init: a fork may be waiting for the loader, and keep pthread_atfork waiting.
 */
bool bids_init(void);
/* A new one. Without `create`, a missing file gives PLAIT_OK and NULL. */
int bid_open(bid **made, const char *path, bool create);
/* One that was set aside, or NULL. */
bid *bid_adopt(const char *path);
/* PLAIT_ETIMEOUT, with no error set, if the lock is another's. */
int bid_lock(bid *b, double timeout);
/* PLAIT_ELOST, with no error set, if the path no longer names the file. */
int bid_verify(const bid *b);
/* The open record that goes with it. */
struct record_file *bid_record(bid *b);
/* Gives up the lock, or the wait for it. With `reusable`, it may be set aside for bid_adopt. */
void bid_close(bid *b, bool reusable);
/* Closes those that were set aside. */
void bids_forget(const char *path);

/* record.c: the side file that has the token and the holder. */

#define RECORD_SUFFIX ".plait-token"

typedef struct record {
    uint64_t token;
    bool held;
    char who[PLAIT_LOCK_TEXT_MAX];
} record;

typedef struct record_file {
    _Atomic int fd; /* 0 while it is closed */
    double opened;
} record_file;

/* With the lock held. The first fills in the claim's token and takeover. */
int record_begin(record_file *file, plait_lock_claim *claim);
void record_end(const record_file *file);
void record_close(record_file *file);
/* False if there is none that can be read. */
bool record_peek(const char *lock_path, record *found);

/* owner.c */

int flock_owner(void *lock, const char *name, char *text, size_t size);

#endif
