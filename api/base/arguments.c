/* Checks that every entry point makes in the same way. */
#include "base/error.h"

#include <string.h>

/* No struct of ours will be this long: such a size is a mistake, not a newer header. */
#define LONGEST_STRUCT 4096U

int pl_check_timeout(double timeout)
{
    if (timeout >= 0)
        return PLAIT_OK;
    return pl_fail(PLAIT_EINVAL, "timeout %g is not a number of seconds from 0 to PLAIT_FOREVER",
                   timeout);
}

int pl_copy_sized(void *ours, size_t known, const void *theirs, size_t given, size_t least,
                  const char *what)
{
    if (theirs == NULL)
        return pl_fail(PLAIT_EINVAL, "%s is NULL", what);
    if (given < least || given > LONGEST_STRUCT)
        return pl_fail(PLAIT_EINVAL, "%s has a size of %zu bytes; pass its sizeof, at least %zu",
                       what, given, least);
    for (size_t i = known; i < given; i++)
        if (((const unsigned char *)theirs)[i] != 0)
            return pl_fail(PLAIT_EINVAL,
                           "%s sets a field (at byte %zu) that only a newer Plait knows", what, i);
    memset(ours, 0, known);
    memcpy(ours, theirs, given < known ? given : known);
    return PLAIT_OK;
}

int pl_job_copy(plait_job *ours, const plait_job *theirs, size_t given)
{
    const size_t first_size = offsetof(plait_job, window) + sizeof ours->window;
    return pl_copy_sized(ours, sizeof *ours, theirs, given, first_size, "plait_job");
}
