/* The lock, as the server sees it. A release hands it to the first waiter, and rings that one's
 * bell. The bell is only a hint: the grant is the reply to `acquire`. Until then the lock lasts to
 * the waiter's own deadline, so any number of dead waiters cost one lease in all.
 *
 * Each script takes the name, the claim, the lease, who claims, the bell ("" to join no line), and
 * a token if the claim's grant has outlived a restart of the server, else "". */
#ifndef REMOTE_LOCK_SCRIPTS_H
#define REMOTE_LOCK_SCRIPTS_H

/* -> [token, takeover]; or ["", milliseconds until the holder's lease ends] */
extern const char remote_acquire_script[];
/* -> [1 if the claim held the lock]; a release also leaves the line */
extern const char remote_renew_script[];
extern const char remote_release_script[];
/* -> [the holder or "", token, waiters, milliseconds until the lease ends] */
extern const char remote_owner_script[];
extern const char remote_evict_script[];

#endif
