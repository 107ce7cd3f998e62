/* The digest is the sum of the hashes of the argument's pieces, each seeded with its number. So it
 * does not depend on which thread read which. */
#include "worker/digest.h"

#include "base/error.h"
#include "common/hash.h"
#include "common/size.h"
#include "pool/background.h"

#include <plait/settings.h>

#include <stdatomic.h>

#define PIECE ((size_t)1 << 20)
#define PIECES_A_READER 4U
/* So many take all that memory can give. */
#define MOST_READERS 8U
#define READER_STACK ((size_t)128 << 10)

typedef struct reading {
    plait_bytes arg;
    atomic_size_t next;
    _Atomic uint64_t sum;
} reading;

static void read_pieces(void *context)
{
    reading *self = context;
    for (size_t piece; (piece = self->next++) * PIECE < self->arg.size;)
        self->sum += pl_hash(piece, (const char *)self->arg.data + piece * PIECE,
                             pl_min(PIECE, self->arg.size - piece * PIECE));
}

uint64_t pl_arg_digest(plait_bytes arg)
{
    reading self = {.arg = arg};
    pl_background *others[MOST_READERS - 1];
    size_t started = 0;
    const size_t readers = pl_min(arg.size / (PIECES_A_READER * PIECE), MOST_READERS);
    if (readers > 1) {
        const plait_error *error = pl_error_save();
        while (started + 1 < pl_min(readers, plait_cpus()) &&
               pl_background_start(&others[started], READER_STACK, read_pieces, &self) == PLAIT_OK)
            started++;
        pl_error_restore(error);
    }
    read_pieces(&self);
    while (started > 0)
        pl_background_wait(others[--started]);
    return self.sum + (self.sum == 0);
}
