/* Surrounds every use of OpenSSL, whose own locks would stay held in a child forked meanwhile. */
#ifndef RM_OPENSSL_H
#define RM_OPENSSL_H

#include <stdbool.h>

/* False if OpenSSL cannot start, or the program's exit has already shut it down. */
bool rm_openssl_enter(void);
void rm_openssl_leave(const bool *entered);

/* Keeps forks waiting to the end of the block. Blocks must not nest, or call the host. */
#define RM_WITH_OPENSSL(entered)                                                                   \
    __attribute__((cleanup(rm_openssl_leave))) const bool entered = rm_openssl_enter()

#endif
