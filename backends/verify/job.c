/* The job as its worker has it. */
#include "module.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

const plait_host *verify_host;
struct verify_job verify;

void verify_fail(int code, size_t index, size_t count, const char *format, ...)
{
    if (verify.replaying)
        _exit(1);
    finding *found = verify.given.found;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(found->text, sizeof found->text, format, arguments);
    va_end(arguments);
    found->index = index;
    found->count = count;
    atomic_store(&found->code, code);
    /* A reply or a death would be an item's failure, which a retry could hide. */
    for (;;)
        pause();
}
