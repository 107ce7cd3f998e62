/* What the other headers share. Include <plait.h>. */
#ifndef PLAIT_BASE_H
#define PLAIT_BASE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define PLAIT_BEGIN_DECLS extern "C" {
#define PLAIT_END_DECLS }
#else
#define PLAIT_BEGIN_DECLS
#define PLAIT_END_DECLS
#endif

#define PLAIT_API __attribute__((visibility("default")))
#define PLAIT_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define PLAIT_JOIN_(a, b) a##b
#define PLAIT_JOIN(a, b) PLAIT_JOIN_(a, b)

/* A timeout that never ends. A wait of 0 only tries; a negative timeout or NaN is PLAIT_EINVAL. */
#define PLAIT_FOREVER __builtin_inf()

PLAIT_BEGIN_DECLS

/* A byte string. `data` may be NULL when `size` is 0. */
typedef struct plait_bytes {
    const void *data;
    size_t size;
} plait_bytes;

/* Returns the running library's version, such as "1.0.0". The text is static. */
PLAIT_API const char *plait_version(void);

PLAIT_END_DECLS

#endif
