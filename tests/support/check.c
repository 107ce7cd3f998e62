#include "support/check.h"

#include <errno.h>

void check_failed(const char *what, const char *file, int line)
{
    fprintf(stderr, "%s:%d: not true: %s (errno: %s; Plait: %s)\n", file, line, what,
            strerror(errno), plait_last_error()->message);
    abort();
}
