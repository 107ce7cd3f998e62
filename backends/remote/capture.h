/* What a chunk's items print, in a job that captures it. They write to pipes, which a thread of the
 * executor empties into files. Both are the monitor's, so nothing is lost when the executor dies.
 */
#ifndef REMOTE_CAPTURE_H
#define REMOTE_CAPTURE_H

#include "module.h"

#include <pthread.h>

typedef struct remote_capture {
    int pipes[2][2]; /* for standard output and error */
    int files[2];
    int unavailable; /* an errno value, if those could not be had */

    /* The executor's. */
    int failure; /* an errno value, if some text was lost */
    int saved[2];
    int bell;
    pthread_t thread;
    char *part;
    uint64_t sent[2];
} remote_capture;

/* In the monitor. A failure matters only to a job that captures. */
void remote_capture_open(remote_capture *capture);
void remote_capture_close(remote_capture *capture);

/* Around a chunk. These two fail with an errno value, and else give 0. */
int remote_capture_begin(remote_capture *capture);
int remote_capture_end(remote_capture *capture);

/* Readies all of it to be sent, also after a death or a failed sending. */
void remote_capture_rewind(remote_capture *capture);
/* The next part, as the `value` and `body` of a REMOTE_PRINTED. False if there is none. */
bool remote_capture_next(remote_capture *capture, uint64_t *value, plait_bytes *body);
void remote_capture_clear(remote_capture *capture);

#endif
