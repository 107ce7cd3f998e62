/* The backend's settings. */
#ifndef REMOTE_CONFIG_H
#define REMOTE_CONFIG_H

#include "module.h"
#include "url.h"

#include <limits.h>

extern const plait_setting remote_settings[];

/* How to reach the server. Two of these are the same if their bytes are. */
typedef struct remote_server {
    remote_url url; /* with remote.user and remote.password filled in */
    char password_file[PATH_MAX];
    char ca_file[PATH_MAX];
    char cert_file[PATH_MAX];
    char key_file[PATH_MAX];
    char root[80]; /* what every key begins with: the prefix and the format's version */
} remote_server;

/* In seconds. */
typedef struct remote_times {
    double timeout;
    double reconnect;
    double wait;
    double lease;
    double expiry;
    double chunk_time;
    double drain;
    double idle;
    double quiet;     /* how long after its start a server grants no lock */
    double max_lease; /* of locks */
} remote_times;

typedef struct remote_config {
    remote_server server;
    remote_times times;
} remote_config;

/* Reads them in this thread's scope. */
int remote_config_read(remote_config *config);

/* Copies a text setting, which must fit. */
int remote_config_text(const char *name, char *text, size_t size);

/* The password, which is read from its file anew each time. Returns NULL, or what is wrong. */
const char *remote_config_password(const remote_server *server, char *password, size_t size);
/* After a refused login: a sentence to add about a likely slip, or "". It quotes nothing. */
const char *remote_config_login_advice(const remote_server *server);

#endif
