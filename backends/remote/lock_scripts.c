#include "lock_scripts.h"

#include "scripts.h"

/* A holder's record outlasts its lease by an hour: if nobody took over, it may go on. */
#define LOCK                                                                                       \
    REMOTE_LUA                                                                                     \
    "local name, claim, lease, me, bell, survivor = unpack(ARGV)\n"                                \
    "local lock, line = root .. 'lock:' .. name, root .. 'line:' .. name\n"                        \
    "local waiters, counter = root .. 'waiters:' .. name, root .. 'token'\n"                       \
    "local owner, ends, who, token, takeover, taken =\n"                                           \
    "  unpack(call('HMGET', lock, 'owner', 'ends', 'who', 'token', 'takeover', 'taken'))\n"        \
    "local function save(till, is_taken)\n"                                                        \
    "  ends = till\n"                                                                              \
    "  call('HSET', lock, 'owner', owner, 'ends', int(ends), 'who', who, 'token', token,\n"        \
    "       'takeover', takeover, 'taken', is_taken)\n"                                            \
    "  call('PEXPIREAT', lock, int(ends + 3600000))\n"                                             \
    "end\n"                                                                                        \
    "local function leave(waiter)\n"                                                               \
    "  if call('ZREM', line, waiter) == 1 then call('HDEL', waiters, waiter) end\n"                \
    "end\n"                                                                                        \
    "local function grant(to, its_who, why)\n"                                                     \
    "  local floor = time[1] * 1000000 + time[2]\n"                                                \
    "  token = int(math.max((call('GET', counter) or 0) + 1, floor))\n"                            \
    "  call('SET', counter, token)\n"                                                              \
    "  owner, who, takeover = to, its_who, why\n"                                                  \
    "end\n"                                                                                        \
    "local function pass_on(why)\n"                                                                \
    "  while true do\n"                                                                            \
    "    local first = call('ZRANGE', line, 0, 0)[1]\n"                                            \
    "    if not first then return false end\n"                                                     \
    "    local record = call('HGET', waiters, first) or ''\n"                                      \
    "    local deadline, its_bell, its_who = record:match('^(%d+) (%x+) (.*)$')\n"                 \
    "    leave(first)\n"                                                                           \
    "    if deadline and tonumber(deadline) > now then\n"                                          \
    "      grant(first, its_who, why)\n"                                                           \
    "      save(tonumber(deadline), '0')\n"                                                        \
    "      if first ~= claim then\n"                                                               \
    "        call('RPUSH', root .. 'bell:' .. its_bell, 1)\n"                                      \
    "        call('PEXPIREAT', root .. 'bell:' .. its_bell, deadline)\n"                           \
    "      end\n"                                                                                  \
    "      return true\n"                                                                          \
    "    end\n"                                                                                    \
    "  end\n"                                                                                      \
    "end\n"

/* A restarted server grants nothing while a lease from before may run, so the highest token that
 * comes back in that time is the holder's. */
#define REVIVE                                                                                     \
    "if survivor ~= '' and (not owner or tonumber(token) < tonumber(survivor)) then\n"             \
    "  owner, who, token, takeover, taken = claim, me, survivor, '', '1'\n"                        \
    "  call('SET', counter, int(math.max(call('GET', counter) or 0, survivor)))\n"                 \
    "end\n"

const char remote_acquire_script[] =
    LOCK "local deadline = now + lease\n"
         "local function note_deadline()\n"
         "  call('HSET', waiters, claim, int(deadline) .. ' ' .. bell .. ' ' .. me)\n"
         "  keep(line, lease)\n"
         "  keep(waiters, lease)\n"
         "end\n"
         "local in_line = call('ZSCORE', line, claim)\n"
         "if in_line then note_deadline() end\n"
         "if owner ~= claim and (not owner or tonumber(ends) <= now) then\n"
         "  local why = taken == '1' and who .. ' let its lease run out' or takeover or ''\n"
         "  if not pass_on(why) then grant(claim, me, why) end\n"
         "end\n"
         "if owner == claim then\n"
         "  save(deadline, '1')\n"
         "  return {token, takeover}\n"
         "end\n"
         "if bell ~= '' and not in_line then\n"
         "  local last = call('ZRANGE', line, -1, -1, 'WITHSCORES')[2] or 0\n"
         "  call('ZADD', line, int(last + 1), claim)\n"
         "  note_deadline()\n"
         "end\n"
         "return {'', ends - now}\n";

const char remote_renew_script[] = LOCK REVIVE "if owner ~= claim then return {0} end\n"
                                               "save(now + lease, '1')\n"
                                               "return {1}\n";

const char remote_release_script[] =
    LOCK REVIVE "if owner ~= claim then\n"
                "  leave(claim)\n"
                "  return {0}\n"
                "end\n"
                "if not pass_on(taken == '1' and '' or takeover) then call('DEL', lock) end\n"
                "return {1}\n";

const char remote_owner_script[] =
    LOCK "if not owner or tonumber(ends) <= now then return {'', '0', 0, 0} end\n"
         "return {who, token, call('ZCARD', line), ends - now}\n";

const char remote_evict_script[] =
    LOCK "if owner and not pass_on(who .. ' was removed by force') then call('DEL', lock) end\n"
         "return {1}\n";
