/* SHA-256, which names large args and pools of workers. */
#ifndef REMOTE_DIGEST_H
#define REMOTE_DIGEST_H

#include "wire.h"

enum { REMOTE_DIGEST_TEXT_MAX = REMOTE_DIGEST_SIZE * 2 + 1 };

int remote_digest(unsigned char digest[REMOTE_DIGEST_SIZE], plait_bytes bytes);
void remote_digest_text(char text[REMOTE_DIGEST_TEXT_MAX],
                        const unsigned char digest[REMOTE_DIGEST_SIZE]);

#endif
