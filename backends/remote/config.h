/* The backend's settings. */
#ifndef RM_CONFIG_H
#define RM_CONFIG_H

#include "module.h"
#include "url.h"

#include <limits.h>

extern const plait_setting rm_settings[];

/* How to reach the server. Two of these are the same if their bytes are. */
typedef struct rm_server {
    rm_url url; /* with remote.user and remote.password filled in */
    char password_file[PATH_MAX];
    char ca_file[PATH_MAX];
    char cert_file[PATH_MAX];
    char key_file[PATH_MAX];
    char root[80]; /* what every key begins with: the prefix and the format's version */
} rm_server;

/* In seconds. */
typedef struct rm_times {
    double timeout;
    double reconnect;
    double wait;
    double lease;
    double expiry;
    double chunk_time;
    double quiet;     /* how long after its start a server grants no lock */
    double max_lease; /* of locks */
} rm_times;

typedef struct rm_config {
    rm_server server;
    rm_times times;
} rm_config;

/* Reads them in this thread's scope. */
int rm_config_read(rm_config *config);

/* Copies a text setting, which must fit. */
int rm_config_text(const char *name, char *text, size_t size);

/* The password, which is read from its file anew each time. Returns NULL, or what is wrong. */
const char *rm_config_password(const rm_server *server, char *password, size_t size);

#endif
