/* TLS as a filter between byte queues. It never touches the socket, so it raises no SIGPIPE. */
#ifndef RM_TLS_H
#define RM_TLS_H

#include "config.h"

#include <openssl/ssl.h>

typedef struct rm_tls {
    SSL_CTX *context; /* outlives a connection: loading certificates is slow */
    SSL *session;
    bool answered; /* the server has said something in this session */
    bool stale;    /* the next session reads the certificates again */
    char why[400]; /* after a failure */
} rm_tls;

/* These return PLAIT_OK; PLAIT_AGAIN if another connection may fare better; or an error code. */

int rm_tls_begin(rm_tls *tls, const rm_server *server);
/* Adds to `wire` what the handshake has to say, or else the next part of `plain`. */
int rm_tls_encrypt(rm_tls *tls, rm_queue *plain, rm_queue *wire);
int rm_tls_feed(rm_tls *tls, const void *wire, size_t size);
/* `*size` is the room in `plain`, and becomes what was put there: 0 if there is no more. */
int rm_tls_decrypt(rm_tls *tls, void *plain, size_t *size);

void rm_tls_end(rm_tls *tls);
void rm_tls_free(rm_tls *tls);

#endif
