/* printer MODE COUNT: a job whose items print, for the tests of `output`. */
#include <plait.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int inner(const plait_call *call)
{
    printf("inner %zu\n", call->index);
    return 0;
}

static int print(const plait_call *call)
{
    const char *mode = call->arg;
    *(size_t *)call->out = call->index + 1;
    printf("begin %zu\n", call->index);
    fprintf(stderr, "error %zu\n", call->index);
    if (strcmp(mode, "die") == 0 && call->index == 1)
        raise(SIGSEGV);
    if (strcmp(mode, "die") == 0 && call->index == 2)
        _exit(3);
    while (strcmp(mode, "die") == 0 && call->index == 3)
        pause();
    if (strcmp(mode, "nest") == 0 && plait_map(&(plait_job){.fn = inner, .count = 2}) != PLAIT_OK)
        return 1;
    static char block[1 << 20];
    for (int i = 0; strcmp(mode, "large") == 0 && i < 24; i++)
        fwrite(memset(block, 'a' + (int)call->index, sizeof block), 1, sizeof block, stdout);
    /* A script is given the item's index. */
    char command[1024];
    snprintf(command, sizeof command, "set -- %zu; %s", call->index, mode);
    if (strchr(mode, ' ') != NULL && system(command) != 0) // NOLINT(cert-env33-c)
        return 1;
    printf("end %zu", call->index);
    return putchar('\n') == EOF;
}
PLAIT_TASK(print);

int main(int argc, char **argv)
{
    if (plait_is_worker())
        return plait_serve();
    static size_t out[1000];
    if (argc != 3)
        return 2;
    const size_t count = strtoul(argv[2], NULL, 10);
    const int code = plait_map(&(plait_job){.fn = print,
                                            .count = count,
                                            .out = out,
                                            .out_size = sizeof *out,
                                            .arg = argv[1],
                                            .arg_size = strlen(argv[1]) + 1,
                                            .timeout = strcmp(argv[1], "die") == 0 ? 0.5 : 0,
                                            .keep_going = 1});
    if (code != PLAIT_OK) {
        fprintf(stderr, "%s\n", plait_last_error()->message);
        return 1;
    }
    for (size_t i = 0; i < count; i++)
        if (out[i] != i + 1)
            return 3;
    char status[4096] = "";
    FILE *file = strcmp(argv[1], "large") == 0 ? fopen("/proc/self/status", "r") : NULL;
    if (file != NULL && fread(status, 1, sizeof status - 1, file) > 0)
        fputs(status, stderr);
    return file != NULL && fclose(file) != 0;
}
