/* Stands between the library and the C library, and makes one chosen call fail. */
#ifndef TESTS_SUPPORT_INJECT_H
#define TESTS_SUPPORT_INJECT_H

#include <stdbool.h>

void inject_init(void);
/* Fails the call with this number, counted from 1 over this process and its workers. */
void inject_arm(long number);
/* Returns the name of the function that was made to fail, or NULL if the count was not reached. */
const char *inject_disarm(void);

/* How many blocks this process has allocated now. Always 0 under a sanitizer, which counts itself.
 */
long inject_live_blocks(void);

#endif
