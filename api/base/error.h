/* Errors as counted, immutable objects, and the thread's latest one. */
#ifndef PL_ERROR_H
#define PL_ERROR_H

#include "common/errors.h"

#include <plait/error.h>
#include <plait/map.h>

#include <stdarg.h>
#include <stdbool.h>

/* Each of these sets this thread's error and returns its code. Control characters in the message
 * are escaped. Arguments may point into the error that is replaced. */
int pl_fail(int code, const char *format, ...) PLAIT_PRINTF(2, 3);
/* Appends ": " and the errno value's text; the code is PLAIT_ENOMEM or PLAIT_ESYSTEM. */
#define pl_fail_errno(...) pl_fail_errno_by(pl_fail, __VA_ARGS__)
int pl_fail_memory(void);
/* The first takes a reference of its own; the second takes over the caller's. */
int pl_fail_with(const plait_error *error);
int pl_fail_taking(const plait_error *error);

void pl_error_clear(void);
/* Around work that must not change this thread's error. Restoring takes over what was saved. */
const plait_error *pl_error_save(void);
void pl_error_restore(const plait_error *saved);

/* A new error with the fields of `like` (but not its message) and a copy of `trace`. It never
 * returns NULL: without memory it gives a static PLAIT_ENOMEM. Free it with plait_error_free. */
const plait_error *pl_error_new(const plait_error *like, plait_bytes trace, const char *format, ...)
    PLAIT_PRINTF(3, 4);
const plait_error *pl_error_newv(const plait_error *like, plait_bytes trace, const char *format,
                                 va_list arguments) PLAIT_PRINTF(3, 0);
/* The same for an error that has no item and no trace. */
#define pl_error_plain(number, ...)                                                                \
    pl_error_new(&(plait_error){.code = (number), .index = PLAIT_NO_INDEX}, (plait_bytes){0},      \
                 __VA_ARGS__)
const plait_error *pl_error_no_memory(void);
/* Takes over `error`, which may be NULL, and puts it in `*first` unless that has one. */
void pl_error_keep_first(const plait_error **first, const plait_error *error);

/* A failed call's error, as that of the item `offset` after its first. */
const plait_error *pl_error_for_item(const plait_error *error, size_t offset);

/* The unresolved trace, as pl_trace_capture made it, and the place for its text, which is freed
 * with the error. */
plait_bytes pl_error_raw_trace(const plait_error *error);
char *_Atomic *pl_error_trace_text(const plait_error *error);

/* For a user's callback that has no plait_call. Take a mark before calling it. If it returns a
 * `value` other than 0, this gives a new PLAIT_EFAILED error, "WHAT failed: ...", with the message
 * and trace of any error that was set on this thread since the mark. */
uint64_t pl_error_mark(void);
const plait_error *pl_error_of_callback(uint64_t mark, int value, const char *what);

/* PLAIT_EINVAL for a negative timeout or NaN. */
int pl_check_timeout(double timeout);

/* Copies a struct that a caller filled, of `given` bytes, into ours of `known` bytes. A missing
 * tail is zero; a size under `least`, or an unknown field that is not zero, is PLAIT_EINVAL. */
int pl_copy_sized(void *ours, size_t known, const void *theirs, size_t given, size_t least,
                  const char *what);
int pl_job_copy(plait_job *ours, const plait_job *theirs, size_t given);

#endif
