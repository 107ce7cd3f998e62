#include "digest.h"

#include "module.h"
#include "openssl.h"

#include <openssl/evp.h>
#include <stdio.h>

static bool compute(unsigned char digest[REMOTE_DIGEST_SIZE], plait_bytes bytes)
{
    REMOTE_WITH_OPENSSL(ready);
    return ready && EVP_Digest(bytes.data, bytes.size, digest, NULL, EVP_sha256(), NULL) == 1;
}

int remote_digest(unsigned char digest[REMOTE_DIGEST_SIZE], plait_bytes bytes)
{
    return compute(digest, bytes)
               ? PLAIT_OK
               : remote_host->fail(PLAIT_EBACKEND, "OpenSSL cannot compute a SHA-256 digest");
}

void remote_digest_text(char text[REMOTE_DIGEST_TEXT_MAX],
                        const unsigned char digest[REMOTE_DIGEST_SIZE])
{
    for (size_t i = 0; i < REMOTE_DIGEST_SIZE; i++)
        snprintf(text + 2 * i, 3, "%02x", digest[i]);
}
