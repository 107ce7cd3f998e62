#ifndef TESTS_MPI_RANKS_H
#define TESTS_MPI_RANKS_H

#include "support/events.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAID(text) (strstr(plait_last_error()->message, (text)) != NULL)

/* Returns the map's code, and checks its results if it succeeds. */
int map_squares(size_t count);
/* An item that creates the file "started", and runs until its job is cancelled. */
int await_cancel(const plait_call *call);
void await_file(const char *path);
void check_callers(void);

/* For rank 0. The first needs three workers. */
int run_jobs(void);
int run_huge(void);

#endif
