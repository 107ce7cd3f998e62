plait_store(3)

# NAME

plait_store - objects that are made once in each worker

# SYNOPSIS

```
#include <plait.h>

typedef int plait_init_fn(void **value, void *context);
typedef void plait_destroy_fn(void *value);

int plait_store_get(plait_store *store, const plait_recipe *recipe,
                    const plait_object **object);
void plait_store_release(const plait_object *object);
int plait_store_remove(plait_store *store, const char *name, uint64_t id);

int plait_store_new(plait_store **store);
void plait_store_free(plait_store *store);
```

# DESCRIPTION

*plait_store_get* holds the object that _recipe_ names, making it if need be,
until *plait_store_release*. It is at _object->value_. The first caller runs the
initializer, outside any lock; other callers of that key wait for it. Its
failure is given to every caller until the key is removed.

*plait_store_remove* waits for a running initializer, and forgets the key in
this process. The object is destroyed once nobody holds it.

A _store_ of NULL is the process's own. *plait_store_new* makes a private one,
and *plait_store_free* removes all of its objects.

Objects are destroyed, the latest first, when the process exits or a worker ends
normally. A destructor runs only in the process that ran the initializer.

# THE RECIPE

_name_, _id_
	Together the key. Either may be left out.

_init_, _context_
	Sets _\*value_ and returns 0, or returns *plait_fail*(NULL, ...). Without it,
	the call only looks.

_destroy_
	Optional.

_flags_
	*PLAIT_STORE_PER_WORKER* gives each thread its own object, until that thread
	ends. *PLAIT_STORE_INHERIT* lets a forked child use its parent's finished
	object; otherwise the child makes its own. At most one may be given.

# ERRORS

Each *int* is *PLAIT_OK* or a code, and *plait_last_error* has the details.

*PLAIT_EFAILED*
	The initializer failed, now or earlier.

*PLAIT_ELOST*
	The initializer's thread ended inside it.

*PLAIT_EDEADLOCK*
	The initializer of this key is waiting for this call.

*PLAIT_ENOTFOUND*
	There is no such key to remove, or to get without an _init_.

*PLAIT_EINVAL*
	A NULL argument or bad flags, or one key both with and without
	*PLAIT_STORE_PER_WORKER*.

# SEE ALSO

*plait_future*(3), *plait_runner*(3), and background.md in the manual
