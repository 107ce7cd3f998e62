/* Scratch files. Names are relative to this test's directory, which is removed when it exits. */
#ifndef TESTS_SUPPORT_SCRATCH_H
#define TESTS_SUPPORT_SCRATCH_H

#include <plait.h>

#include <stdbool.h>

/* Makes the directory on first use. */
const char *scratch(void);
/* Goes on in an empty one, which other users can enter, and returns it. */
const char *scratch_renew(void);

/* These texts and paths last for the next 15 calls of any function here. */
const char *format(const char *pattern, ...) PLAIT_PRINTF(1, 2);
const char *scratch_path(const char *name);
/* These make any directories that the file needs, and return its path. */
const char *write_bytes(const char *name, const void *bytes, size_t size);
const char *write_file(const char *name, const char *text);

/* The text lasts until the next call. */
const char *read_file(const char *name);
bool exists(const char *name);
void make_directory(const char *name);

#endif
