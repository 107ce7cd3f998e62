/* What driver.c needs of a runtime. Each runtime is linked with it into one contestant. */
#ifndef BENCH_RUNTIME_H
#define BENCH_RUNTIME_H

#include "work.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How a runtime cuts a loop. Each has some of these; rayon/lib.rs repeats the numbers. */
typedef enum runtime_split {
    SPLIT_AUTO,   /* its own choice */
    SPLIT_ITEM,   /* item by item */
    SPLIT_BLOCKS, /* into RUNTIME_BLOCKS blocks, handed out on demand */
    SPLIT_STATIC  /* one slice for each worker */
} runtime_split;

enum { RUNTIME_BLOCKS = 256 };

/* Sets the runtime up, and returns what `body` does when called where its loops are fastest. */
double runtime_run(runtime_split split, unsigned workers, double (*body)(void));

void runtime_map(const work *job);

/* A map over `parts` equal parts of the job, of which each is a map. */
void runtime_nested(const work *job, size_t parts);

static inline size_t runtime_block_size(const work *job)
{
    return (job->count + RUNTIME_BLOCKS - 1) / RUNTIME_BLOCKS;
}

#ifdef __cplusplus
}
#endif

#endif
