/* The workers that `plait worker` and `plait cluster` start, and keep running. */
#ifndef CLI_CREW_H
#define CLI_CREW_H

#include "children.h"

typedef enum cli_stage { CLI_ABSENT, CLI_LAUNCHED, CLI_SERVING, CLI_READY } cli_stage;

typedef struct cli_member {
    cli_stage stage;
    pid_t pid;
    int news;          /* a socket on which it tells how far it has come, or -1 */
    double since;      /* when it was launched */
    double due;        /* when to launch it; or by when it must be serving */
    unsigned failures; /* of launches in a row */
    bool was_ready;    /* in this life or an earlier one */
} cli_member;

typedef struct cli_crew {
    char **program;
    unsigned count;
    double start_timeout;
    int orphan_signal;
    const char *log; /* the workers' PLAIT_LOG, or NULL */

    int signals; /* from cli_signals_open */
    cli_member *members;
    struct pollfd *fds;
    bool leaving;
    bool failed;
} cli_crew;

#define CLI_CREW_OPTIONS                                                                           \
    "  -j, --jobs N          how many workers; by default one for each usable CPU\n"               \
    "  --start-timeout S     seconds that PROGRAM may take to call plait_serve (30)\n"

/* Takes those options and the program, and starts to watch for signals. Returns an exit status. */
int cli_crew_init(cli_crew *crew, int argc, char **argv);
void cli_crew_free(cli_crew *crew);

/* Buries and launches workers. If they cannot start, it says why and sets `failed`. */
void cli_crew_tend(cli_crew *crew);
/* Sleeps until there is something to tend, or a signal, or `deadline`. */
void cli_crew_wait(cli_crew *crew, double deadline);

unsigned cli_crew_count(const cli_crew *crew, cli_stage least);
/* True if there is no worker, and none is to be launched. */
bool cli_crew_is_gone(const cli_crew *crew);

/* Replaces no worker from now on. SIGTERM drains them, and SIGQUIT has them leave at once. */
void cli_crew_dismiss(cli_crew *crew, int signal);
/* The same, and waits a few seconds for them to go. */
void cli_crew_see_off(cli_crew *crew, int signal);
/* Has them leave at once, kills those that do not, and waits for them. */
void cli_crew_stop(cli_crew *crew);

#endif
