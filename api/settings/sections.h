/* [job "GLOB"] sections, for a worker. */
#ifndef PL_SECTIONS_H
#define PL_SECTIONS_H

#include "settings/scope.h"

/* Replaces an imported scope with one in which this process's job sections apply to `label` too. An
 * error is left in the scope. */
void pl_scope_steer(plait_scope **scope, const char *label);

#endif
