/* How a worker gets a job's arg. A large one is fetched once by each host, into a file that all its
 * workers map. */
#ifndef REMOTE_ARGS_H
#define REMOTE_ARGS_H

#include "conn.h"
#include "digest.h"

enum { REMOTE_ARGS_MAPPED = 4 };

typedef struct remote_mapped_arg {
    unsigned char digest[REMOTE_DIGEST_SIZE];
    void *data;
    size_t size;
} remote_mapped_arg;

/* Zeroed at first. It lasts as long as the process. */
typedef struct remote_args {
    _Alignas(64) unsigned char small[REMOTE_INLINE_ARG_MAX];
    remote_mapped_arg mapped[REMOTE_ARGS_MAPPED]; /* the latest first */
} remote_args;

/* The arg is valid until the next call. `conn` must be idle. PLAIT_ENOTFOUND means that the server
 * lacks it, and PLAIT_AGAIN that `conn` has failed; other codes set the thread's error. */
int remote_args_get(remote_args *args, remote_conn *conn, const remote_message *chunk,
                    plait_bytes *arg);

/* The host's cache: a private directory of files, each named by its digest. */

/* Opens it; -1, with a warning in the log, if it cannot be used. */
int remote_cache_open(void);
/* Opens and locks the file `part`, to fetch into. While another worker does that and gets on with
 * it, this waits. -1 if it cannot be had. */
int remote_cache_claim(int directory, const char *part, double patience);
/* Removes the files that were used longest ago, but not `latest`, down to remote.cache_size. */
void remote_cache_trim(int directory, const char *latest);

#endif
