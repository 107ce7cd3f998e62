/* musl has no on_exit, and tells no handler the status. So there, and only there, the core stands
 * in front of exit itself. Outside an isolated worker, this only passes the call on.
 *
 * The shared library exports this function as exit. A static link has room for one exit only, and
 * gets here by the linker's --wrap, which also gives __real_exit. */
#include "common/libc.h"

#include <dlfcn.h>
#include <stdlib.h>

__attribute__((visibility("default"))) _Noreturn void __wrap_exit(int status);
__attribute__((weak)) void __real_exit(int status);

void __wrap_exit(int status)
{
    pl_exit_notify(status & 0xff);
    void (*next)(int) = __real_exit;
    if (next == NULL)
        *(void **)&next = dlsym(RTLD_NEXT, "exit");
    next(status);
    abort();
}
