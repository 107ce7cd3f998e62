/* plait-serve LIBRARY...: the worker for tasks that live in shared libraries. The library starts
 * it, and so does `plait worker --load`. It loads what its command line names, and nothing else. */
#include "common/library.h"

#include <plait.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns why it could not, or NULL. */
static const char *load(const char *path)
{
    const char *flaw = strchr(path, '/') != NULL ? pl_library_flaw(path) : NULL;
    if (flaw != NULL)
        return flaw;
    /* Lazily, since it may also hold functions that call the program which it was made for. */
    return dlopen(path, RTLD_LAZY | RTLD_GLOBAL) != NULL ? NULL : dlerror();
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        const char *why = load(argv[i]);
        if (why != NULL) {
            plait_error_set(PLAIT_EBACKEND, "a worker cannot load %s: %s%s", argv[i], why,
                            strstr(why, "undefined symbol") != NULL
                                ? "; a library of tasks must link all that it uses"
                                : "");
            fprintf(stderr, "plait: %s\n", plait_last_error()->message);
            return EXIT_FAILURE;
        }
    }
    if (plait_is_worker())
        return plait_serve();
    fputs("plait: " PL_SERVE_PROGRAM " is started by Plait; see `plait worker --help`\n", stderr);
    return EXIT_FAILURE;
}
