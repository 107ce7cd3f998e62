/* The bytes of a trace: a run of records, any prefix of which is a trace too.
 *
 *   'O' strong(1) id_size(1) id path_size(1) path    an object; they are numbered from 0
 *   'F' object(1) address(8, little-endian)          a frame, at an address in the object's file
 *   'M'                                              more frames followed
 */
#ifndef PL_TRACE_RECORD_H
#define PL_TRACE_RECORD_H

#include <plait/base.h>

#include <link.h>
#include <stdbool.h>

enum { PL_TAG_OBJECT = 'O', PL_TAG_FRAME = 'F', PL_TAG_MORE = 'M' };

#define PL_TRACE_OBJECTS 16
#define PL_TRACE_FRAMES 64
#define PL_NO_OBJECT 0xff /* of a frame in generated code */

/* Tells one build of an object from another. */
typedef struct pl_identity {
    uint8_t strong; /* 1: the linker's build id. 0: only a hash of the layout */
    uint8_t size;
    uint8_t bytes[32];
} pl_identity;

/* Where the contents of a segment are, or NULL. */
typedef const void *pl_segment_fn(const ElfW(Phdr) * segment, const void *context);

/* Gives the same for a loaded object as for its file. Signal-safe. */
pl_identity pl_identify(const ElfW(Phdr) * segments, size_t count, pl_segment_fn *contents,
                        const void *context);
bool pl_identity_equal(const pl_identity *a, const pl_identity *b);

#endif
