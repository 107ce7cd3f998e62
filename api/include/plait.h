/* Parallel maps and locks, on a backend that is chosen at run time.
 *
 * Link with `pkg-config --cflags --libs plait`. The comments in these headers are the reference
 * for the API, and the man pages of section 3 are made from them. The guides are installed in
 * share/doc/plait.
 *
 * A function that returns int returns PLAIT_OK or an error code, unless its comment says
 * otherwise; plait_last_error() then has the details. Times are seconds. Each plait_X_new has a
 * plait_X_free, which accepts NULL. Every function is thread-safe. A forked child can use Plait,
 * but not its parent's unfinished futures, runners or event loops, nor the mpi backend. */
#ifndef PLAIT_H
#define PLAIT_H

#include <plait/base.h>
#include <plait/cancel.h>
#include <plait/error.h>
#include <plait/future.h>
#include <plait/journal.h>
#include <plait/lock.h>
#include <plait/log.h>
#include <plait/map.h>
#include <plait/runner.h>
#include <plait/settings.h>
#include <plait/store.h>
#include <plait/task.h>
#include <plait/trace.h>
#include <plait/tree.h>

#endif
