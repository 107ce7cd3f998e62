/* The dir backend: a lease on a shared file system. docs/lock-format.md has the protocol, and
 * tests/backends/dir/protocol.pml its model. */
#ifndef DIR_MODULE_H
#define DIR_MODULE_H

#include "record.h"

#include <plait/plugin.h>

#include <limits.h>
#include <pthread.h>
#include <sys/stat.h>

extern const plait_host *dir_host;

/* Since when this process has seen one thing unchanged. */
typedef struct dir_watch {
    uint64_t fingerprint;
    double since;
} dir_watch;

typedef struct dir_lock {
    const char *name;
    const char *base; /* the visible directory, within `directory` */
    char arbiter[NAME_MAX + 1];
    char host[HOST_NAME_MAX + 1];
    dir_process self;
    /* Claims share the watches, so that short waits add up to a lease. */
    pthread_mutex_t mutex;
    dir_watch baton;
    dir_watch visible;
    dir_watch marks;
    char directory[];
} dir_lock;

typedef enum dir_outcome {
    DIR_DONE,
    DIR_RACED, /* somebody else changed the lock first */
    DIR_FAILED /* the dir_parent has the error */
} dir_outcome;

/* process.c: proof of death. */

dir_process dir_process_self(const char *host);
bool dir_process_is_dead(const dir_process *self, const dir_process *other);

/* parent.c: one call's access to the directory that holds a lock. Paths are relative to it. */

typedef struct dir_parent {
    dir_lock *lock;
    int fd;
    struct stat info;
    int code; /* of the first failure, so that cleaning up cannot hide it */
    char message[PLAIT_LOCK_NAME_MAX + 1024];
} dir_parent;

typedef struct dir_path {
    char text[2 * (NAME_MAX + 1) + 32];
} dir_path;

dir_path dir_path_join(const char *directory, const char *name);

/* False if it fails; it must be closed all the same. */
bool dir_parent_open(dir_parent *parent, dir_lock *lock);
/* Sets the thread's error to the first failure, and returns its code; or else `otherwise`. */
int dir_parent_close(dir_parent *parent, int otherwise);
dir_outcome dir_parent_refuse(dir_parent *parent, int code, const char *format, ...)
    PLAIT_PRINTF(3, 4);
dir_outcome dir_parent_fail(dir_parent *parent, int error, const char *verb, const char *path);
/* Like dir_parent_fail, but 0 gives DIR_DONE, and ENOENT gives DIR_RACED. */
dir_outcome dir_parent_outcome(dir_parent *parent, int error, const char *verb, const char *path);

/* These return 0 or an errno value, and follow no link at the end of a path. */
int dir_parent_list(const dir_parent *parent, const char *path,
                    void (*each)(const char *name, void *context), void *context);
int dir_parent_read(const dir_parent *parent, const char *path, dir_record *record);
int dir_parent_write(const dir_parent *parent, const char *path, const dir_record *record,
                     bool create);
/* Whoever may change the parent may change the new directory, whatever the umask. */
int dir_parent_mkdir(const dir_parent *parent, const char *path);
int dir_parent_rename(const dir_parent *parent, const char *from, const char *to);
int dir_parent_unlink(const dir_parent *parent, const char *path);
int dir_parent_rmdir(const dir_parent *parent, const char *path);
int dir_parent_stat(const dir_parent *parent, const char *path, struct stat *info);

/* arbiter.c: the baton, and the work directories beside it. */

#define DIR_WORK_RECORD "plait-id"
#define DIR_WORK_EVICTED "plait-old"

typedef enum dir_arbiter_state {
    DIR_ARBITER_READY,
    DIR_ARBITER_ABSENT,   /* or empty */
    DIR_ARBITER_NO_BATON, /* only work directories are left */
} dir_arbiter_state;

dir_outcome dir_arbiter_look(dir_parent *parent, dir_arbiter_state *state, dir_baton *baton);
/* Succeeds too if somebody else has just made it. */
dir_outcome dir_arbiter_create(dir_parent *parent);
/* The compare-and-swap. */
dir_outcome dir_arbiter_move(dir_parent *parent, const dir_baton *from, const dir_baton *to);
/* Removes all that belongs to generations below this one; or every work directory and no baton. */
#define DIR_ALL_WORK UINT64_MAX
dir_outcome dir_arbiter_sweep(dir_parent *parent, uint64_t generation);

dir_path dir_work_path(const dir_parent *parent, const dir_baton *baton, const char *file);
dir_outcome dir_work_create(dir_parent *parent, const dir_baton *baton, const dir_record *record);
/* These two return 0 or an errno value. */
int dir_work_delete_evicted(const dir_parent *parent, const char *evicted);
int dir_work_remove(const dir_parent *parent, const dir_baton *baton);

/* visible.c: the directory that Theano also takes. */

typedef enum dir_visible_state {
    DIR_VISIBLE_ABSENT,
    DIR_VISIBLE_EMPTY, /* or closed to us */
    DIR_VISIBLE_RECORD
} dir_visible_state;

typedef struct dir_visible {
    dir_visible_state state;
    const char *obstacle; /* if not NULL, why this is more than a lock */
    uint64_t fingerprint; /* changes when anything about it does */
    dir_record record;
} dir_visible;

dir_outcome dir_visible_look(dir_parent *parent, dir_visible *seen);
dir_outcome dir_visible_refuse(dir_parent *parent, const dir_visible *seen);
/* Takes away what was seen, and nothing else. `*emptied` is set if the directory had to stay. */
dir_outcome dir_visible_evict(dir_parent *parent, const dir_baton *mine, const dir_visible *seen,
                              bool *emptied);
dir_outcome dir_visible_publish(dir_parent *parent, const dir_baton *mine, bool emptied);
/* DIR_RACED unless it shows this grant. */
dir_outcome dir_visible_check(dir_parent *parent, const dir_baton *mine, dir_visible *seen);
/* Rewrites the record that was seen. Theano watches the line, not the baton. */
dir_outcome dir_visible_beat(dir_parent *parent, const dir_baton *mine, dir_visible *seen,
                             uint64_t beat);
dir_outcome dir_visible_vacate(dir_parent *parent, const dir_baton *mine);

/* Whether `fingerprint` has stayed the same for `limit` seconds. `before` was read ahead of the
 * fingerprint, so a pause of this process does not count as the holder's silence. */
static inline bool dir_watch_stayed(dir_lock *lock, dir_watch *watch, uint64_t fingerprint,
                                    double before, double limit)
{
    pthread_mutex_lock(&lock->mutex);
    if (watch->fingerprint != fingerprint || watch->since == 0)
        *watch = (dir_watch){fingerprint, dir_host->now()};
    const bool long_enough = before - watch->since >= limit;
    pthread_mutex_unlock(&lock->mutex);
    return long_enough;
}

/* readers.c: a grant that readers hold together, and writers that wait for it. */

typedef struct dir_share {
    dir_baton own;  /* names its file, and has its token */
    uint64_t since; /* the first reader's generation */
    bool lasted;    /* until it began to leave */
} dir_share;

/* Turns the grant `mine` into one that others can join. */
dir_outcome dir_readers_found(dir_parent *parent, dir_share *share, const dir_baton *mine,
                              unsigned slots, const char *who);
dir_outcome dir_readers_join(dir_parent *parent, dir_share *share, const dir_baton *mine,
                             const dir_baton *group, const char *who);
/* These two give DIR_RACED if the share was lost. */
dir_outcome dir_readers_beat(dir_parent *parent, const dir_share *share);
dir_outcome dir_readers_leave(dir_parent *parent, dir_share *share);
/* Those that are not known to be dead. */
dir_outcome dir_readers_count(dir_parent *parent, const dir_baton *group, size_t *count);
int dir_readers(void *lock, const char *name, plait_lock_reader_fn *each, void *context);

/* A waiting writer's. Starts zeroed. */
typedef struct dir_mark {
    dir_baton name;
    double written; /* 0 if it is not on disk */
} dir_mark;

void dir_mark_renew(const dir_parent *parent, dir_mark *mark, const dir_baton *mine);
void dir_mark_remove(const dir_parent *parent, dir_mark *mark);
/* DIR_RACED if a reader should give way. */
dir_outcome dir_marks_heed(dir_parent *parent);

/* survey.c: who has the lock, and whether it may be taken from them. */

typedef enum dir_verdict {
    DIR_VACANT,
    DIR_BUSY,
    DIR_DEAD,
    DIR_SILENT /* for longer than it may be */
} dir_verdict;

typedef struct dir_survey {
    dir_arbiter_state arbiter;
    dir_baton baton;
    dir_verdict baton_verdict;
    double baton_limit;
    dir_visible visible;
    dir_verdict visible_verdict;
} dir_survey;

/* `foreign_timeout` is how long something that states no lease may stay unchanged. */
dir_outcome dir_survey_all(dir_parent *parent, dir_survey *survey, double foreign_timeout);
/* Looks at the visible directory again. */
dir_outcome dir_survey_visible(dir_parent *parent, dir_survey *survey, double foreign_timeout);
void dir_survey_holder(const dir_parent *parent, const dir_baton *baton, char *text, size_t size);
int dir_owner(void *lock, const char *name, char *text, size_t size);

/* claim.c: the protocol. */

int dir_acquire(plait_lock_claim *claim, double timeout);
int dir_renew(plait_lock_claim *claim);
int dir_release(plait_lock_claim *claim);
void dir_withdraw(plait_lock_claim *claim);
int dir_evict(void *lock, const char *name);

#endif
