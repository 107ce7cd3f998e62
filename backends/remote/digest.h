/* SHA-256, which names large args and pools of workers. */
#ifndef RM_DIGEST_H
#define RM_DIGEST_H

#include "wire.h"

enum { RM_DIGEST_TEXT_MAX = RM_DIGEST_SIZE * 2 + 1 };

int rm_digest(unsigned char digest[RM_DIGEST_SIZE], plait_bytes bytes);
void rm_digest_text(char text[RM_DIGEST_TEXT_MAX], const unsigned char digest[RM_DIGEST_SIZE]);

#endif
