/* Prints the origin of each setting that is named, as a fresh process sees it. */
#include <plait.h>

#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        plait_value value;
        const int code = plait_setting_get(argv[i], &value);
        printf("%s;", code == PLAIT_OK ? value.origin : plait_last_error()->message);
    }
    /* A leak checker cannot inspect a setgid process, so none may run. */
    _exit(fflush(stdout) != 0);
}
