/* A private server, and workers that are copies of the test program. What cannot be done aborts
 * the test, and whatever was started dies with it. */
#ifndef TESTS_SUPPORT_SERVER_H
#define TESTS_SUPPORT_SERVER_H

#include "support/board.h"
#include "support/children.h"
#include "support/scratch.h"
#include "support/support.h"

#include <hiredis.h>
#include <sys/types.h>

bool server_is_installed(void);
/* First in main: serves and exits if this process is a worker. `prepare` may be NULL. */
void serve_if_worker(void (*prepare)(void));

/* Makes the test's directory and board, and points remote.url at a socket there. */
void server_setup(void);
/* Sets a variable, for this process and later workers. NULL removes it. */
void set_variable(const char *name, const char *format, ...) PLAIT_PRINTF(2, 3);

/* Starts the server on that socket, with more lines of configuration, and waits for it. */
void server_start(const char *configuration);
void server_signal(int signal);
void server_kill(void);

/* The reply is valid until the next command. The format is hiredis's. */
const redisReply *server_command(const char *format, ...);
/* How many keys match, and the name of one that does. */
size_t server_key_count(const char *pattern);
const char *server_key(const char *pattern);
/* How often the server has run a command, given in lower case. */
long server_calls(const char *command);

/* Starts a worker and waits until it is ready. `program` is NULL for this one. */
pid_t worker_start(const char *program);

#endif
