/* library_caller LIBRARY MODE: a program that knows nothing of Plait, and leaves the directory from
 * which it loaded the library. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    void *library = argc == 3 ? dlopen(argv[1], RTLD_LAZY) : NULL;
    if (library == NULL || chdir("/") != 0) {
        fprintf(stderr, "%s\n", dlerror());
        return 2;
    }
    int (*run)(const char *mode) = dlsym(library, "run");
    return run(argv[2]);
}
