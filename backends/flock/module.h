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

/* Keeps cleaners of temporary directories from a file, if it is ours to change. */
void file_protect(int fd, const struct stat *status);
/* Whether an errno value says that this user cannot write there. */
bool file_is_closed_to_us(int number);

/* mount.c: the file system that a lock is on. */

typedef enum mount_kind {
    MOUNT_PLAIN,
    /* An exclusive lock needs a file that is open for writing, and others see a write only once
     * its file is closed. */
    MOUNT_NFS,
    MOUNT_SMB /* the same, and a description's own lock stands in its way */
} mount_kind;

/* Warns if locks there may reach less far than they seem to. */
mount_kind mount_examine(int fd, const char *path, dev_t device);

/* lock_file.c: one open description of a lock file, and the wait for the kernel's lock on it. */

typedef struct lock_file lock_file;

/* Not from plait_plugin_init, which holds the loader's lock: a fork that waits for that lock would
 * block pthread_atfork. */
bool lock_files_init(void);
/* A new one. Without `create`, a missing file gives PLAIT_OK and NULL. */
int lock_file_open(lock_file **made, const char *path, bool create);
/* An idle one, or NULL. */
lock_file *lock_file_adopt(const char *path, bool shared);
/* PLAIT_ETIMEOUT, with no error set, if the lock is another's. */
int lock_file_lock(lock_file *file, bool shared, double timeout);
/* PLAIT_ELOST, with no error set, if the path no longer names the file. */
int lock_file_verify(const lock_file *file);
/* The open record that goes with it. */
struct record_file *lock_file_record(lock_file *file);
/* Gives up the lock, or the wait for it. With `reusable`, it may stay open for lock_file_adopt. */
void lock_file_close(lock_file *file, bool reusable);
/* Closes the idle ones. */
void lock_files_forget(const char *path);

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
    bool none;   /* the lock is on a device, which has no record */
    bool marked; /* it has a lock of readers.c */
} record_file;

/* Opens it, unless that was done a moment ago. It stays closed if this user cannot keep one. */
int record_open(record_file *file, const char *lock_path);
/* A descriptor, or -1. */
int record_open_to_read(const char *lock_path);
/* With the lock held, and no other in the record. It fills in the claim's token and takeover. */
int record_advance(const record_file *file, plait_lock_claim *claim);
/* For a writer. The first opens it and advances it. */
int record_begin(record_file *file, plait_lock_claim *claim);
void record_end(const record_file *file);
void record_close(record_file *file);
/* False if there is none that can be read. */
bool record_peek(const char *lock_path, record *found);

/* readers.c: what the kernel's shared lock does not tell. */

/* With the shared lock held. It answers as `acquire` does. */
int readers_enter(record_file *file, plait_lock_claim *claim);
/* For a waiting writer: if Plait's readers hold the lock, keeps new ones out. */
void readers_bar(record_file *file, const char *lock_path);
/* Undoes either. */
void readers_unmark(record_file *file);
void readers_list(const char *lock_path, void (*each)(long pid, void *context), void *context);

/* owner.c */

int flock_owner(void *lock, const char *name, char *text, size_t size);
int flock_readers(void *lock, const char *name, plait_lock_reader_fn *each, void *context);

#endif
