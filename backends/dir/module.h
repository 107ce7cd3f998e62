/* The dir backend: a lease on a shared file system. docs/lock-format.md has the protocol, and
 * tests/backends/dir/protocol.pml its model. */
#ifndef PL_DIR_MODULE_H
#define PL_DIR_MODULE_H

#include "record.h"

#include <plait/plugin.h>

#include <limits.h>
#include <sys/stat.h>

extern const plait_host *pl_host;

/* Since when this process has seen one thing unchanged. */
typedef struct pl_watch {
    uint64_t mark;
    double since;
} pl_watch;

typedef struct pl_lock {
    const char *name;
    const char *base; /* the visible directory, within `parent` */
    char arbiter[NAME_MAX + 1];
    char host[HOST_NAME_MAX + 1];
    pl_process self;
    /* Claims share the watches, so that short waits add up to a lease. */
    pthread_mutex_t mutex;
    pl_watch baton;
    pl_watch visible;
    char parent[];
} pl_lock;

typedef enum pl_outcome {
    PL_DONE,
    PL_RACED, /* somebody else changed the lock first */
    PL_FAILED /* the site has the error */
} pl_outcome;

/* process.c: proof of death. */

pl_process pl_process_self(const char *host);
bool pl_process_is_dead(const pl_process *self, const pl_process *other);
uint64_t pl_hash(uint64_t hash, const void *bytes, size_t size);
uint64_t pl_nonce(void);

/* site.c: one call's access to the directory that holds a lock. Paths are relative to it. */

typedef struct pl_site {
    pl_lock *lock;
    int fd;
    struct stat info;
    int code; /* of the first failure, so that cleaning up cannot hide it */
    char message[PLAIT_LOCK_NAME_MAX + 1024];
} pl_site;

typedef struct pl_path {
    char text[2 * (NAME_MAX + 1) + 32];
} pl_path;

pl_path pl_path_join(const char *directory, const char *name);

/* False if it fails; the site must be closed all the same. */
bool pl_site_open(pl_site *site, pl_lock *lock);
/* Sets the thread's error to the site's, and returns its code; or else `otherwise`. */
int pl_site_close(pl_site *site, int otherwise);
pl_outcome pl_site_refuse(pl_site *site, int code, const char *format, ...) PLAIT_PRINTF(3, 4);
pl_outcome pl_site_fail(pl_site *site, int error, const char *verb, const char *path);
/* The same, but a path that is gone means a lost race. */
pl_outcome pl_site_miss(pl_site *site, int error, const char *verb, const char *path);

/* These return 0 or an errno value, and follow no link at the end of a path. */
int pl_site_list(const pl_site *site, const char *path,
                 void (*each)(const char *name, void *context), void *context);
int pl_site_read(const pl_site *site, const char *path, pl_record *record);
int pl_site_write(const pl_site *site, const char *path, const pl_record *record, bool create);
/* Whoever may change the parent may change the new directory, whatever the umask. */
int pl_site_mkdir(const pl_site *site, const char *path);
int pl_site_rename(const pl_site *site, const char *from, const char *to);
int pl_site_unlink(const pl_site *site, const char *path);
int pl_site_rmdir(const pl_site *site, const char *path);
int pl_site_stat(const pl_site *site, const char *path, struct stat *info);

/* arbiter.c: the baton, and the work directories beside it. */

#define PL_WORK_RECORD "plait-id"
#define PL_WORK_EVICTED "plait-old"

typedef enum pl_arbiter_state {
    PL_ARBITER_READY,
    PL_ARBITER_ABSENT,   /* or empty */
    PL_ARBITER_NO_BATON, /* only work directories are left */
} pl_arbiter_state;

pl_outcome pl_arbiter_look(pl_site *site, pl_arbiter_state *state, pl_baton *baton);
/* Succeeds too if somebody else has just made it. */
pl_outcome pl_arbiter_create(pl_site *site);
/* The compare-and-swap. */
pl_outcome pl_arbiter_move(pl_site *site, const pl_baton *from, const pl_baton *to);
/* Removes all that belongs to generations below this one; or every work directory and no baton. */
#define PL_ALL_WORK UINT64_MAX
pl_outcome pl_arbiter_sweep(pl_site *site, uint64_t generation);

pl_path pl_work_path(const pl_site *site, const pl_baton *baton, const char *file);
pl_outcome pl_work_create(pl_site *site, const pl_baton *baton, const pl_record *record);
/* These two return 0 or an errno value. */
int pl_work_delete_evicted(const pl_site *site, const char *evicted);
int pl_work_remove(const pl_site *site, const pl_baton *baton);

/* visible.c: the directory that Theano also takes. */

typedef enum pl_visible_state {
    PL_VISIBLE_ABSENT,
    PL_VISIBLE_EMPTY, /* or closed to us */
    PL_VISIBLE_RECORD
} pl_visible_state;

typedef struct pl_visible {
    pl_visible_state state;
    const char *obstacle; /* if not NULL, why this is more than a lock */
    uint64_t mark;        /* changes when anything about it does */
    pl_record record;
} pl_visible;

pl_outcome pl_visible_look(pl_site *site, pl_visible *seen);
pl_outcome pl_visible_refuse(pl_site *site, const pl_visible *seen);
/* Takes away what was seen, and nothing else. `*emptied` is set if the directory had to stay. */
pl_outcome pl_visible_evict(pl_site *site, const pl_baton *mine, const pl_visible *seen,
                            bool *emptied);
pl_outcome pl_visible_publish(pl_site *site, const pl_baton *mine, bool emptied);
/* PL_RACED unless it shows this grant. */
pl_outcome pl_visible_check(pl_site *site, const pl_baton *mine, pl_visible *seen);
pl_outcome pl_visible_vacate(pl_site *site, const pl_baton *mine);

/* survey.c: who has the lock, and whether it may be taken from them. */

typedef enum pl_verdict {
    PL_VACANT,
    PL_BUSY,
    PL_DEAD,
    PL_SILENT /* for longer than it may be */
} pl_verdict;

typedef struct pl_survey {
    pl_arbiter_state arbiter;
    pl_baton baton;
    pl_verdict baton_verdict;
    double baton_limit;
    pl_visible visible;
    pl_verdict visible_verdict;
} pl_survey;

/* `patience` is how long something that states no lease may stay unchanged. */
pl_outcome pl_survey_all(pl_site *site, pl_survey *survey, double patience);
/* Looks at the visible directory again. */
pl_outcome pl_survey_visible(pl_site *site, pl_survey *survey, double patience);
void pl_survey_holder(const pl_site *site, const pl_baton *baton, char *text, size_t size);
int pl_dir_owner(void *lock, const char *name, char *text, size_t size);

/* claim.c: the protocol. */

int pl_dir_acquire(plait_lock_claim *claim, double timeout);
int pl_dir_renew(plait_lock_claim *claim);
int pl_dir_release(plait_lock_claim *claim);
void pl_dir_withdraw(plait_lock_claim *claim);
int pl_dir_evict(void *lock, const char *name);

#endif
