/* The forms of remote.url:
 *     redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE][?QUERY]   or rediss://, valkey://,
 * valkeys:// unix://[[USER]:PASSWORD@]/PATH[?db=DATABASE] */
#ifndef REMOTE_URL_H
#define REMOTE_URL_H

#include <stdbool.h>

typedef struct remote_url {
    bool tls;
    unsigned port; /* 0 for a Unix socket */
    unsigned database;
    char host[256];
    char path[108];
    char user[256];
    char password[1024];
    char shown[360]; /* the server, without user or password */
} remote_url;

/* Returns NULL, or what is wrong. That never quotes `text`, which may hold a password. */
const char *remote_url_parse(remote_url *url, const char *text);

#endif
