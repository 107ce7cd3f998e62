/* TLS as a filter between byte queues. It never touches the socket, so it raises no SIGPIPE. */
#ifndef REMOTE_TLS_H
#define REMOTE_TLS_H

#include "config.h"

#include <openssl/ssl.h>

typedef struct remote_tls {
    SSL_CTX *context; /* outlives a connection: loading certificates is slow */
    SSL *session;
    bool answered; /* the server has said something in this session */
    bool stale;    /* the next session reads the certificates again */
    char why[400]; /* after a failure */
} remote_tls;

/* These return PLAIT_OK; PLAIT_AGAIN if another connection may fare better; or an error code. */

int remote_tls_begin(remote_tls *tls, const remote_server *server);
/* Adds to `wire` what the handshake has to say, or else the next part of `plain`. */
int remote_tls_encrypt(remote_tls *tls, remote_queue *plain, remote_queue *wire);
int remote_tls_feed(remote_tls *tls, const void *wire, size_t size);
/* `*size` is the room in `plain`, and becomes what was put there: 0 if there is no more. */
int remote_tls_decrypt(remote_tls *tls, void *plain, size_t *size);

void remote_tls_end(remote_tls *tls);
void remote_tls_free(remote_tls *tls);

#endif
