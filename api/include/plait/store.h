/* Objects that are made once and then shared, such as a model or a connection. Include
 * <plait.h>.
 *
 * Objects are destroyed, the latest first, when the process exits or a worker ends normally. An
 * object for one thread lasts until that thread ends. The guide is store.md in the manual. */
#ifndef PLAIT_STORE_H
#define PLAIT_STORE_H

#include <plait/base.h>

PLAIT_BEGIN_DECLS

/* Wherever a store is asked for, NULL is the process's own. */
typedef struct plait_store plait_store;

/* Makes a private store, and frees it with all of its objects. No other call may be using a
 * store that is freed. */
PLAIT_API int plait_store_new(plait_store **store);
PLAIT_API void plait_store_free(plait_store *store);

/* An initializer sets `*value` and returns 0, or returns plait_fail(NULL, ...). It runs outside
 * any lock of the store's. */
typedef int plait_init_fn(void **value, void *context);
typedef void plait_destroy_fn(void *value);

/* The flags of a recipe. Without PLAIT_STORE_INHERIT, or if its parent's object was unfinished,
 * a forked child makes its own. */
#define PLAIT_STORE_PER_WORKER 0x1U /* each thread gets an object of its own */
#define PLAIT_STORE_INHERIT 0x2U    /* a forked child uses its parent's object */

/* Which object, and how to make it. The key is `name` and `id` together; either may be left out. */
typedef struct plait_recipe {
    uint64_t id;
    const char *name;
    plait_init_fn *init;       /* NULL only looks: a missing object is PLAIT_ENOTFOUND */
    plait_destroy_fn *destroy; /* optional; runs only in the process that ran `init` */
    void *context;             /* for `init` */
    unsigned flags;            /* at most one PLAIT_STORE_ flag */
    unsigned reserved;
} plait_recipe;

/* An object that is held. Only the library makes these. */
typedef struct plait_object {
    void *value;
} plait_object;

/* The form for bindings from other languages, which cannot call inline functions. `size` is the
 * size of the caller's plait_recipe. */
PLAIT_API int plait_store_get_sized(plait_store *store, const plait_recipe *recipe, size_t size,
                                    const plait_object **object);

/* Sets `*object` to the object that `recipe` names, and holds it until plait_store_release. The
 * first caller runs `init`, and others wait for it. If it fails, every caller gets that error
 * until the key is removed. */
static inline int plait_store_get(plait_store *store, const plait_recipe *recipe,
                                  const plait_object **object)
{
    return plait_store_get_sized(store, recipe, sizeof *recipe, object);
}

/* Ends a hold on an object, on any thread. Accepts NULL. */
PLAIT_API void plait_store_release(const plait_object *object);

/* Waits for a running initializer, and forgets the key in this process. Its object (each thread's,
 * if it is per worker) is destroyed once nobody holds it. An unknown key is PLAIT_ENOTFOUND. */
PLAIT_API int plait_store_remove(plait_store *store, const char *name, uint64_t id);

/* Errors of the store are these.
 *   PLAIT_EFAILED: The initializer failed, now or earlier.
 *   PLAIT_ELOST: The initializer's thread ended inside it.
 *   PLAIT_EDEADLOCK: The initializer of this key is waiting for this call, or is making it.
 *   PLAIT_ENOTFOUND: There is no such key to remove, or to get without an `init`.
 *   PLAIT_EINVAL: An argument is NULL, the flags are bad, or one key is used both with and
 *     without PLAIT_STORE_PER_WORKER. */

PLAIT_END_DECLS

#endif
