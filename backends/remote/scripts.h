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
 *   held:C:S:T         string      who runs ticket T of caller C's session S
 *   inbox:C            stream      replies; while it exists, the caller counts as alive
 *   arg:SHA256         hash        the pieces of a large arg
 *   lock:NAME          hash        the holder
 *   line:NAME          sorted set  waiting claims, in order of arrival
 *   waiters:NAME       hash        each one's deadline and bell
 *   bell:C             list        wakes a waiter
 *   token              string      the highest fencing token; the only key that never expires
 *
 * Times are the server's, in milliseconds. Chunks and replies never pass through Lua. */
#ifndef REMOTE_SCRIPTS_H
#define REMOTE_SCRIPTS_H

/* What follows is small and bounded, so it may run on a server that is full. */
#define REMOTE_LUA                                                                                 \
    "#!lua flags=allow-oom,no-cluster\n"                                                           \
    "local root, call = KEYS[1], redis.call\n"                                                     \
    "local time = call('TIME')\n"                                                                  \
    "local now = time[1] * 1000 + math.floor(time[2] / 1000)\n"                                    \
    "local function int(number) return string.format('%.0f', number) end\n"                        \
    "local function keep(key, ms)\n"                                                               \
    "  if call('PTTL', key) < tonumber(ms) then call('PEXPIRE', key, int(ms)) end\n"               \
    "end\n"

/* -> [[pool, description, live workers], ...] */
extern const char remote_survey_script[];

/* pool, caller, session, expiry, withdraw (0 or 1), the arg's digest or "", and the chunks as
 * "POSTING,TICKET,ENTRY,WORKER;...", where WORKER is empty unless the chunk is pinned
 * -> [[live worker, ...], replies in the inbox, pieces of the arg, 1 if the inbox was made,
 *     [posting, its lost worker or "" if it has vanished, ...]] */
extern const char remote_audit_script[];

/* stream, expiry, 1 to keep only its latest entries, message */
extern const char remote_append_script[];

/* pool, worker, lease, expiry, description or "", state, host, pid, chunks, the caller that it
 * works for or "", "SESSION:TICKET"
 * -> [1 if the pool has a description, 1 if that caller is alive] */
extern const char remote_beat_script[];

/* pool, worker */
extern const char remote_leave_script[];

/* -> [[pool, description, queued, running, [[worker, host, pid, state, chunks], ...]], ...] */
extern const char remote_status_script[];

#endif
