/* Descriptors. A call that fails leaves the reason in errno. */
#ifndef PL_FD_H
#define PL_FD_H

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* The value of a system call, which is made again while signals interrupt it. */
#define PL_RETRY(call)                                                                             \
    __extension__({                                                                                \
        __typeof__(call) result_;                                                                  \
        while ((result_ = (call)) == -1 && errno == EINTR)                                         \
            continue;                                                                              \
        result_;                                                                                   \
    })

/* Moves a new descriptor off 0, 1 and 2, which the host may have closed and may still write to. */
int pl_fd_lift(int fd);
/* A pipe whose ends are lifted, and closed by an exec. `flags` is 0 or O_NONBLOCK. */
bool pl_pipe(int ends[2], int flags);
/* Closes *fd unless it is negative, sets it to -1, and keeps errno. */
void pl_close(int *fd);

/* Marks a descriptor that has no inode of its own to be known by. Returns the mark, which is one of
 * 31 in turn, or 0 if none can be set. */
int pl_fd_mark(int fd);
/* False if the descriptor has since been closed, even if its number is in use again. */
bool pl_fd_has_mark(int fd, int mark);

/* Opens a file that has no name, in the directory that TMPDIR names, or else in /tmp. */
int pl_temporary_file(void);
const char *pl_temporary_directory(void);

/* For descriptors that block. The first gives less than `size` only at the end of the file. */
ssize_t pl_read_all(int fd, void *bytes, size_t size);
bool pl_write_all(int fd, const void *bytes, size_t size);
/* Reads up to size - 1 bytes of a small file, and adds a NUL. Returns their number, or -1. */
ssize_t pl_read_file(const char *path, char *text, size_t size);

/* Calls `visit` for each entry of a directory whose name is a number, as in /proc and
 * /proc/self/fd. `own` is the descriptor that it reads the directory by. It is signal-safe. */
bool pl_each_number(const char *path, void (*visit)(int number, int own, void *context),
                    void *context);

/* The same for this process's descriptors, where it has one thread. `visit` may also be given
 * numbers that are not open, and -1 as `own`. */
bool pl_each_descriptor(void (*visit)(int fd, int own, void *context), void *context);

/* poll(2) with a timeout in seconds; an interruption gives 0. */
int pl_poll(struct pollfd *fds, size_t count, double timeout);

/* A bell is a descriptor that is readable from `ring` until `clear`. Ringing is signal-safe. */
int pl_bell_open(void);
void pl_bell_ring(int bell);
void pl_bell_clear(int bell);

#endif
