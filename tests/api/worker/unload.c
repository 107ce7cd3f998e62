/* A host loads a module that uses Plait, maps, and unloads it, again and again. Two builds of the
 * module take turns, at the same address as likely as not, so a stale task gives a wrong answer. */
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static size_t count_threads(void)
{
    size_t count = 0;
    DIR *tasks = opendir("/proc/self/task");
    while (tasks != NULL && readdir(tasks) != NULL)
        count++;
    if (tasks != NULL)
        closedir(tasks);
    return count;
}

static size_t map_in_module(size_t factor, const char *settings)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/tests/api/worker/.libs/times%zu.so", getenv("TOP_BUILDDIR"),
             factor);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    size_t (*map)(const char *) = module != NULL ? dlsym(module, "module_map") : NULL;
    const size_t used = map != NULL ? map(settings) : 0;
    if (module != NULL)
        dlclose(module);
    return dlopen(path, RTLD_NOW | RTLD_NOLOAD) == NULL ? used : 0;
}

int main(void)
{
    static const char *const settings[] = {"backend=pthreads workers=3", "backend=fork workers=2",
                                           "backend=fork workers=2 fork.warm=true"};
    size_t threads = 0;
    for (size_t round = 0; round < 204; round++) {
        const size_t factor = 2 + round % 2;
        if (map_in_module(factor, settings[round % 3]) != factor) {
            fprintf(stderr, "round %zu went wrong, with %s\n", round, settings[round % 3]);
            return EXIT_FAILURE;
        }
        if (round == 11)
            threads = count_threads();
    }
    /* A thread that has been joined may be listed for a moment longer. */
    printf("%zu threads at first, and %zu at last\n", threads, count_threads());
    return count_threads() <= threads + 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}
