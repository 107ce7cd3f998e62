/* dlopened LIBRARY: a program that loads Plait late, as an interpreter does, and maps an item that
 * calls exit. On musl that takes other paths than in a program that links Plait. */
#include <plait.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void say_goodbye(void)
{
    puts("handler");
}

static int leave(const plait_call *call)
{
    (void)call;
    fputs("item\t", stdout);
    exit(3);
}

int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (library == NULL) {
        fprintf(stderr, "cannot load the library: %s\n", argc == 2 ? dlerror() : "none is named");
        return 1;
    }
    int (*map)(const plait_job *, size_t) = dlsym(library, "plait_map_sized");
    const plait_error *(*last_error)(void) = dlsym(library, "plait_last_error");
    /* The plugins' path may be relative to where the library was loaded from. */
    if (map == NULL || last_error == NULL || atexit(say_goodbye) != 0 || chdir("/") != 0)
        return 1;
    const plait_job job = {.fn = leave, .count = 1};
    if (map(&job, sizeof job) != PLAIT_ECRASHED) {
        fprintf(stderr, "not a crash: %s\n", last_error()->message);
        return 1;
    }
    printf("%d\t", last_error()->value);
    return 0;
}
