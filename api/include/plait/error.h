/* Errors. Include <plait.h>. */
#ifndef PLAIT_ERROR_H
#define PLAIT_ERROR_H

#include <plait/base.h>

PLAIT_BEGIN_DECLS

/* Every code, with its number and its meaning. */
#define PLAIT_CODES(X)                                                                             \
    X(PLAIT_OK, 0, "success")                                                                      \
    X(PLAIT_EINVAL, 1, "invalid argument")                                                         \
    X(PLAIT_ECONFIG, 2, "bad setting")                                                             \
    X(PLAIT_EBACKEND, 3, "the backend is missing or failed")                                       \
    X(PLAIT_EUNSUPPORTED, 4, "the backend cannot do this")                                         \
    X(PLAIT_EFAILED, 5, "a callback failed")                                                       \
    X(PLAIT_ECRASHED, 6, "a worker crashed")                                                       \
    X(PLAIT_ETIMEOUT, 7, "timed out")                                                              \
    X(PLAIT_ECANCELLED, 8, "cancelled")                                                            \
    X(PLAIT_ELOST, 9, "a lock or a worker was lost")                                               \
    X(PLAIT_EDEADLOCK, 10, "the call would wait for itself")                                       \
    X(PLAIT_ENOMEM, 11, "out of memory")                                                           \
    X(PLAIT_ESKIPPED, 12, "the item has no result")                                                \
    X(PLAIT_ESYSTEM, 13, "a system call failed")                                                   \
    X(PLAIT_ENOTFOUND, 14, "not found")                                                            \
    X(PLAIT_ESTATE, 15, "not allowed in this state")                                               \
    X(PLAIT_ELIMIT, 16, "past a limit")

enum {
#define PLAIT_CODE_(name, number, text) name = (number),
    PLAIT_CODES(PLAIT_CODE_)
#undef PLAIT_CODE_
};

/* The `index` of an error that belongs to no item. */
#define PLAIT_NO_INDEX SIZE_MAX

/* What went wrong, and where. Only the library makes these, and it never changes one. */
typedef struct plait_error {
    int code;
    int signal;          /* what killed the worker, or 0 */
    int value;           /* what the callback returned, or the worker's exit status */
    unsigned attempt;    /* the attempt that failed, from 0 */
    size_t index;        /* the failed item, or PLAIT_NO_INDEX */
    const char *message; /* one line, safe to print: control characters are escaped */
} plait_error;

/* This thread's latest error; never NULL. It is valid until this thread's next job, or next call
 * that fails. A job that succeeds resets it to PLAIT_OK. */
PLAIT_API const plait_error *plait_last_error(void);

/* Keeps an error valid, on any thread, until plait_error_free. Returns `error`. */
PLAIT_API const plait_error *plait_error_keep(const plait_error *error);
PLAIT_API void plait_error_free(const plait_error *error);

/* For libraries that are built on Plait: sets this thread's error, and returns `code`. */
PLAIT_API int plait_error_set(int code, const char *format, ...) PLAIT_PRINTF(2, 3);

/* The user's frames where the error arose, one a line, innermost first; "" if there are none.
 * Symbols are looked up by the first call. The text lives as long as the error. */
PLAIT_API const char *plait_error_trace(const plait_error *error);

/* A code's name, such as "PLAIT_EINVAL", and its meaning. Never NULL. */
PLAIT_API const char *plait_code_name(int code);
PLAIT_API const char *plait_code_text(int code);

PLAIT_END_DECLS

#endif
