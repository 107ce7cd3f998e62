#include "digest.h"

#include "module.h"
#include "openssl.h"

#include <openssl/evp.h>
#include <stdio.h>

static bool compute(unsigned char digest[RM_DIGEST_SIZE], plait_bytes bytes)
{
    RM_WITH_OPENSSL(ready);
    return ready && EVP_Digest(bytes.data, bytes.size, digest, NULL, EVP_sha256(), NULL) == 1;
}

int rm_digest(unsigned char digest[RM_DIGEST_SIZE], plait_bytes bytes)
{
    return compute(digest, bytes)
               ? PLAIT_OK
               : rm_host->fail(PLAIT_EBACKEND, "OpenSSL cannot compute a SHA-256 digest");
}

void rm_digest_text(char text[RM_DIGEST_TEXT_MAX], const unsigned char digest[RM_DIGEST_SIZE])
{
    for (size_t i = 0; i < RM_DIGEST_SIZE; i++)
        snprintf(text + 2 * i, 3, "%02x", digest[i]);
}
