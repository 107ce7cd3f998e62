/* What service managers ask of `plait worker`. */
#ifndef CLI_SERVICE_H
#define CLI_SERVICE_H

/* Sends a state such as "READY=1" to the socket in NOTIFY_SOCKET, if there is one. */
void cli_notify(const char *state);

/* `plait worker --health`, with that option as argv[0]. Returns the exit status. */
int cli_health(int argc, char **argv);

#endif
