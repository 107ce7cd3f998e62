/* Surrounds every use of OpenSSL, whose own locks would stay held in a child forked meanwhile. */
#ifndef REMOTE_OPENSSL_H
#define REMOTE_OPENSSL_H

#include <stdbool.h>

/* False if OpenSSL cannot start, or the program's exit has already shut it down. */
bool remote_openssl_enter(void);
void remote_openssl_leave(const bool *entered);

/* Keeps forks waiting to the end of the block. Blocks must not nest, or call the host. */
#define REMOTE_WITH_OPENSSL(entered)                                                               \
    __attribute__((cleanup(remote_openssl_leave))) const bool entered = remote_openssl_enter()

#endif
