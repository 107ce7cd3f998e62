/* The life of objects: who lists them, and when they are destroyed. */
#ifndef PL_STORE_OBJECTS_H
#define PL_STORE_OBJECTS_H

#include "store/table.h"

/* This thread's objects per worker; NULL until it has had one. Its address is their owner. */
extern PL_THREAD_LOCAL pl_objects *pl_own_objects;

/* These four need PL_GLOBAL_STORE. */

/* Lists an object to be made, and holds it; NULL without memory. `key` has no owner. */
pl_object *pl_object_begin(const pl_key *key, unsigned flags);
/* Offers the value or the error to others. */
void pl_object_publish(pl_object *object);
/* Takes it out of every list, and puts it on `gone` with the table's hold. */
void pl_object_withdraw(pl_object *object, pl_objects *gone);
/* Empties a store. An object that is still being made lasts until the process ends. */
void pl_objects_withdraw(plait_store *store, pl_objects *gone);

/* These may run destructors, so the lock must be free. */
void pl_object_release(pl_object *object);
void pl_objects_release(pl_objects *gone);

#endif
