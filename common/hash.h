/* Hashes and random ids. */
#ifndef PL_HASH_H
#define PL_HASH_H

#include <stddef.h>
#include <stdint.h>

/* xxHash (XXH3). The seed may be the hash of what came before. */
uint64_t pl_hash(uint64_t seed, const void *bytes, size_t size);

/* FNV-1a, only for what released formats fix. Start from PL_FNV_BASIS. */
#define PL_FNV_BASIS 0xcbf29ce484222325U
uint64_t pl_fnv(uint64_t hash, const void *bytes, size_t size);

/* For ids that must differ between processes and machines, not for secrets. */
uint64_t pl_random(void);

#endif
