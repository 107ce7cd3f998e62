/* A library of the program's, with a global and with tasks. */
#include <plait.h>

static long library_calls;
long library_scale = 1;

long library_count(void)
{
    return ++library_calls;
}

int library_task(const plait_call *call)
{
    *(long *)call->out = library_scale * (long)call->index;
    return 0;
}
PLAIT_TASK(library_task);
