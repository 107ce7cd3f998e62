#include "common/hash.h"

#include "common/clock.h"

#include <stdatomic.h>
#include <sys/random.h>
#include <unistd.h>

/* Compiled in, so that neither a program nor a plugin needs the library when it runs. */
#define XXH_INLINE_ALL
/* Far enough ahead for bytes that are in no cache. */
#define XXH_PREFETCH_DIST 2048
#include <xxhash.h>

uint64_t pl_hash(uint64_t seed, const void *bytes, size_t size)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

/* It also hashes whole segments, and AddressSanitizer forbids reading between their globals. */
__attribute__((no_sanitize("address"))) uint64_t pl_fnv(uint64_t hash, const void *bytes,
                                                        size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
    return hash;
}

uint64_t pl_random(void)
{
    static _Atomic uint64_t drawn;
    uint64_t number = 0;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) == (ssize_t)sizeof number)
        return number;
    const uint64_t parts[] = {pl_nanoseconds(CLOCK_REALTIME), (uint64_t)getpid(),
                              (uintptr_t)&number, drawn++};
    return pl_hash(0, parts, sizeof parts);
}
