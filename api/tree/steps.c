#include "tree/steps.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_STEPS = 64 };

bool pl_steps_add(pl_steps *steps, pl_step step)
{
    if (steps->count == steps->capacity) {
        const size_t capacity = steps->capacity == 0 ? FIRST_STEPS : 2 * steps->capacity;
        pl_step *ring = reallocarray(steps->ring, capacity, sizeof *ring);
        if (ring == NULL)
            return false;
        /* The part that had wrapped around now follows the rest. */
        memcpy(ring + steps->capacity, ring, steps->first * sizeof *ring);
        steps->ring = ring;
        steps->capacity = capacity;
    }
    steps->ring[(steps->first + steps->count++) & (steps->capacity - 1)] = step;
    return true;
}

bool pl_steps_take(pl_steps *steps, pl_step *step)
{
    if (steps->count == 0)
        return false;
    *step = steps->ring[steps->first];
    steps->first = (steps->first + 1) & (steps->capacity - 1);
    steps->count--;
    return true;
}
