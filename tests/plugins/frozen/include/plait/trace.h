/* For frameworks that call their own users' code from an item. Include <plait.h>. */
#ifndef PLAIT_TRACE_H
#define PLAIT_TRACE_H

#include <plait/base.h>

PLAIT_BEGIN_DECLS

/* Returns `body(argument)`. The trace of a failure or a crash inside ends at `body`, and leaves
 * out the frames that led to this call. */
PLAIT_API int plait_trace_start(int (*body)(void *), void *argument);

PLAIT_END_DECLS

#endif
