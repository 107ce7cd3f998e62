#include "capture.h"

#include "wire.h"

#include "common/fd.h"
#include "common/thread.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PART_SIZE = 128 << 10, LARGEST_PIPE = 1 << 20, READ = 0, WRITE = 1 };

void remote_capture_open(remote_capture *capture)
{
    *capture = (remote_capture){.pipes = {{-1, -1}, {-1, -1}},
                                .files = {-1, -1},
                                .saved = {-1, -1},
                                .bell = -1,
                                .part = malloc(PART_SIZE)};
    capture->unavailable = capture->part == NULL ? ENOMEM : 0;
    for (int i = 0; capture->unavailable == 0 && i < 2; i++)
        if (!pl_pipe(capture->pipes[i], 0) ||
            fcntl(capture->pipes[i][READ], F_SETFL, O_NONBLOCK) != 0 ||
            (capture->files[i] = pl_temporary_file()) < 0)
            capture->unavailable = errno;
}

void remote_capture_close(remote_capture *capture)
{
    for (int i = 0; i < 2; i++) {
        pl_close(&capture->pipes[i][READ]);
        pl_close(&capture->pipes[i][WRITE]);
        pl_close(&capture->files[i]);
    }
    free(capture->part);
}

/* With splice, no text is ever only in this process. */
static void empty_pipes(remote_capture *capture)
{
    for (int i = 0; i < 2; i++) {
        const int from = capture->pipes[i][READ];
        if (capture->failure == 0 &&
            splice(from, NULL, capture->files[i], NULL, LARGEST_PIPE, SPLICE_F_NONBLOCK) < 0 &&
            errno != EAGAIN && errno != EINTR)
            capture->failure = errno;
        /* The items must not wait for ever. */
        if (capture->failure != 0)
            (void)!read(from, capture->part, PART_SIZE);
    }
}

static void *keep_emptying(void *argument)
{
    remote_capture *capture = argument;
    struct pollfd fds[] = {{.fd = capture->bell, .events = POLLIN},
                           {.fd = capture->pipes[0][READ], .events = POLLIN},
                           {.fd = capture->pipes[1][READ], .events = POLLIN}};
    while (fds[0].revents == 0) {
        pl_poll(fds, 3, PLAIT_FOREVER);
        empty_pipes(capture);
    }
    return NULL;
}

static void restore_streams(remote_capture *capture)
{
    for (int i = 0; i < 2; i++) {
        if (capture->saved[i] >= 0)
            dup2(capture->saved[i], STDOUT_FILENO + i);
        pl_close(&capture->saved[i]);
    }
    pl_close(&capture->bell);
}

int remote_capture_begin(remote_capture *capture)
{
    if (capture->unavailable != 0)
        return capture->unavailable;
    /* What a stopped chunk has left, or a program that outlived its item, is not this job's. */
    capture->failure = 0;
    empty_pipes(capture);
    remote_capture_clear(capture);
    int number = (capture->bell = pl_bell_open()) >= 0 ? 0 : errno;
    for (int i = 0; number == 0 && i < 2; i++) {
        capture->saved[i] = fcntl(STDOUT_FILENO + i, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if ((capture->saved[i] < 0 && errno != EBADF) ||
            dup2(capture->pipes[i][WRITE], STDOUT_FILENO + i) < 0)
            number = errno;
    }
    if (number == 0)
        number = pl_thread_spawn(&capture->thread, 0, keep_emptying, capture);
    if (number != 0)
        restore_streams(capture);
    return number;
}

int remote_capture_end(remote_capture *capture)
{
    pl_bell_ring(capture->bell);
    pthread_join(capture->thread, NULL);
    restore_streams(capture);
    return capture->failure;
}

void remote_capture_rewind(remote_capture *capture)
{
    empty_pipes(capture);
    capture->sent[0] = capture->sent[1] = 0;
}

bool remote_capture_next(remote_capture *capture, uint64_t *value, plait_bytes *body)
{
    const bool first = capture->sent[0] + capture->sent[1] == 0;
    for (int i = 0; i < 2; i++) {
        const ssize_t size =
            PL_RETRY(pread(capture->files[i], capture->part, PART_SIZE, (off_t)capture->sent[i]));
        if (size > 0) {
            capture->sent[i] += (uint64_t)size;
            *value = (i == 1 ? REMOTE_PRINTED_ERRORS : 0U) | (first ? REMOTE_PRINTED_FIRST : 0U);
            *body = (plait_bytes){capture->part, (size_t)size};
            return true;
        }
    }
    return false;
}

void remote_capture_clear(remote_capture *capture)
{
    for (int i = 0; i < 2; i++)
        if (lseek(capture->files[i], 0, SEEK_CUR) > 0 &&
            (ftruncate(capture->files[i], 0) != 0 || lseek(capture->files[i], 0, SEEK_SET) != 0))
            capture->failure = errno;
}
