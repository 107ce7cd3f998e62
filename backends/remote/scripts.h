/* The Lua that runs on the server. Each script is safe to run twice, and takes the root of all keys
 * (PREFIX:VERSION:) as its one key. Under the root:
 *
 *   pools              sorted set  pools of like workers, by when they are forgotten
 *   pool:P             string      its program, build and tasks; see pool.h
 *   roster:P           sorted set  its workers, by when their leases end
 *   queue:P            stream      chunks, read through the group "workers"
 *   queue:P:W          stream      chunks for worker W alone
 *   notes:P            stream      the latest notes and stops of callers
 *   worker:W           hash        what `plait status` shows
 *   jobs               sorted set  running jobs, by when they are forgotten
 *   job:C:S            hash        what `plait status` shows of caller C's session S
 *   wants:P            sorted set  the jobs that share the pool, by when they cease to count
 *   held:C:S:T         string      who runs ticket T of caller C's session S
 *   inbox:C            stream      replies; while it exists, the caller counts as alive
 *   arg:SHA256         hash        the segments of a large arg
 *   args               sorted set  "SHA256:SIZE" of large args, by when they were last used
 *   lock:NAME          hash        the holder
 *   line:NAME          sorted set  waiting claims, in order of arrival
 *   waiters:NAME       hash        each one's deadline and bell
 *   bell:C             list        wakes a waiter
 *   token              string      the highest fencing token; it never expires
 *   promoted           string      when a promoted replica was first seen to be one; nor does this
 *
 * Times are the server's, in milliseconds. Chunks and replies never pass through Lua, except the
 * one whose age `plait status` reads. The first release does not write jobs, job, wants, args and
 * promoted.
 */
#ifndef REMOTE_SCRIPTS_H
#define REMOTE_SCRIPTS_H

/* Each is made from lua/NAME.lua, which describes its arguments and its result. */
extern const char remote_survey_script[], remote_audit_script[], remote_append_script[],
    remote_beat_script[], remote_leave_script[], remote_status_script[];
extern const char remote_progress_script[], remote_finish_script[], remote_make_room_script[];
extern const char remote_acquire_script[], remote_renew_script[], remote_release_script[],
    remote_owner_script[], remote_evict_script[], remote_promoted_script[];

#endif
