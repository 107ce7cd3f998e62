#include "scripts.h"

#define POOLS                                                                                      \
    REMOTE_LUA                                                                                     \
    "local function live(pool)\n"                                                                  \
    "  return call('ZRANGEBYSCORE', root .. 'roster:' .. pool, int(now), '+inf')\n"                \
    "end\n"                                                                                        \
    "local function open(queue, ms)\n"                                                             \
    "  if call('EXISTS', queue) == 0 then\n"                                                       \
    "    call('XGROUP', 'CREATE', queue, 'workers', '0', 'MKSTREAM')\n"                            \
    "  end\n"                                                                                      \
    "  keep(queue, ms)\n"                                                                          \
    "end\n"

/* What the worker held vanishes, and its callers post that again. */
#define FORGET                                                                                     \
    "local function forget(pool, worker)\n"                                                        \
    "  local queue = root .. 'queue:' .. pool\n"                                                   \
    "  if call('EXISTS', queue) == 1 then\n"                                                       \
    "    for _, held in ipairs(call('XPENDING', queue, 'workers', '-', '+', 100, worker)) do\n"    \
    "      call('XDEL', queue, held[1])\n"                                                         \
    "    end\n"                                                                                    \
    "    call('XGROUP', 'DELCONSUMER', queue, 'workers', worker)\n"                                \
    "  end\n"                                                                                      \
    "  call('DEL', queue .. ':' .. worker, root .. 'worker:' .. worker)\n"                         \
    "  call('ZREM', root .. 'roster:' .. pool, worker)\n"                                          \
    "end\n"

const char remote_survey_script[] =
    POOLS "local found = {}\n"
          "for _, pool in ipairs(call('ZRANGE', root .. 'pools', 0, -1)) do\n"
          "  local description, count = call('GET', root .. 'pool:' .. pool), #live(pool)\n"
          "  if description and count > 0 then found[#found + 1] = {pool, description, count} end\n"
          "end\n"
          "return found\n";

const char remote_audit_script[] = POOLS
    "local pool, caller, session, expiry, withdraw, digest, chunks = unpack(ARGV)\n"
    "local shared, inbox = root .. 'queue:' .. pool, root .. 'inbox:' .. caller\n"
    "local made = 1 - call('EXISTS', inbox)\n"
    "if made == 1 then call('XADD', inbox, 'MAXLEN', 0, '*', 'm', '') end\n"
    "keep(inbox, expiry)\n"
    "open(shared, expiry)\n"
    "keep(root .. 'arg:' .. digest, expiry)\n"
    "local workers, alive, verdicts = live(pool), {}, {}\n"
    "for _, worker in ipairs(workers) do alive[worker] = true end\n"
    "local function judge(ticket, entry, pinned)\n"
    "  local queue = pinned == '' and shared or shared .. ':' .. pinned\n"
    "  if pinned ~= '' and not alive[pinned] then return pinned end\n"
    "  if call('EXISTS', queue) == 1 then\n"
    "    local held = call('XPENDING', queue, 'workers', entry, entry, 1)[1]\n"
    "    if held then return not alive[held[2]] and held[2] end\n"
    "    if withdraw == '1' then\n"
    "      call('XDEL', queue, entry)\n"
    /* A forced claim succeeds only if the entry exists, and does not copy it as XRANGE would. */
    "    elseif call('XCLAIM', queue, 'workers', 'audit', 0, entry, 'FORCE', 'JUSTID')[1] then\n"
    "      call('XACK', queue, 'workers', entry)\n"
    "      return false\n"
    "    end\n"
    "  end\n"
    /* A restart loses the entry, but its worker may be running it still. */
    "  local holder = call('GET', root .. 'held:' .. caller .. ':' .. session .. ':' .. ticket)\n"
    "  return not alive[holder] and ''\n"
    "end\n"
    "for posting, ticket, entry, pinned in chunks:gmatch('(%x+),(%x+),([%d-]+),(%x*);') do\n"
    "  local verdict = judge(ticket, entry, pinned)\n"
    "  if verdict then\n"
    "    verdicts[#verdicts + 1] = posting\n"
    "    verdicts[#verdicts + 1] = verdict\n"
    "  end\n"
    "end\n"
    "return {workers, call('XLEN', inbox), call('HLEN', root .. 'arg:' .. digest), made,\n"
    "        verdicts}\n";

const char remote_append_script[] =
    REMOTE_LUA "local stream, expiry, capped, message = root .. ARGV[1], unpack(ARGV, 2)\n"
               "call('XADD', stream, '*', 'm', message)\n"
               "if capped == '1' then call('XTRIM', stream, 'MAXLEN', 256) end\n"
               "keep(stream, expiry)\n"
               "return 1\n";

const char remote_beat_script[] = POOLS FORGET
    "local pool, worker, lease, expiry, description, state, host, pid, chunks, caller, ticket =\n"
    "  unpack(ARGV)\n"
    "local roster, about = root .. 'roster:' .. pool, root .. 'pool:' .. pool\n"
    "local kept = lease + expiry\n"
    "open(root .. 'queue:' .. pool, kept)\n"
    "open(root .. 'queue:' .. pool .. ':' .. worker, kept)\n"
    "if description ~= '' then call('SET', about, description, 'KEEPTTL') end\n"
    "call('ZADD', root .. 'pools', 'GT', int(now + kept), pool)\n"
    "call('ZREMRANGEBYSCORE', root .. 'pools', '-inf', int(now))\n"
    "if state ~= 'offline' then call('ZADD', roster, int(now + lease), worker) end\n"
    "call('HSET', root .. 'worker:' .. worker, 'host', host, 'pid', pid, 'state', state,\n"
    "     'chunks', chunks)\n"
    "for _, key in ipairs({roster, about, root .. 'pools', root .. 'worker:' .. worker}) do\n"
    "  keep(key, kept)\n"
    "end\n"
    /* Not sooner: a caller that still waits should learn that the worker was lost. */
    "for _, dead in ipairs(call('ZRANGEBYSCORE', roster, '-inf', int(now - expiry),\n"
    "                           'LIMIT', 0, 4)) do\n"
    "  forget(pool, dead)\n"
    "end\n"
    "if caller ~= '' then\n"
    "  call('SET', root .. 'held:' .. caller .. ':' .. ticket, worker, 'PX', lease)\n"
    "end\n"
    "return {call('EXISTS', about), call('EXISTS', root .. 'inbox:' .. caller)}\n";

const char remote_leave_script[] = REMOTE_LUA FORGET "forget(ARGV[1], ARGV[2])\n"
                                                     "return 1\n";

const char remote_status_script[] =
    POOLS "local found = {}\n"
          "for _, pool in ipairs(call('ZRANGE', root .. 'pools', 0, -1)) do\n"
          "  local description = call('GET', root .. 'pool:' .. pool)\n"
          "  local queue, entries, running, workers = root .. 'queue:' .. pool, 0, 0, {}\n"
          "  if call('EXISTS', queue) == 1 then\n"
          "    entries, running = call('XLEN', queue), call('XPENDING', queue, 'workers')[1]\n"
          "  end\n"
          "  for i, worker in ipairs(live(pool)) do\n"
          "    workers[i] = {worker, unpack(call('HMGET', root .. 'worker:' .. worker,\n"
          "                                      'host', 'pid', 'state', 'chunks'))}\n"
          "  end\n"
          "  if description and entries + #workers > 0 then\n"
          "    found[#found + 1] = {pool, description, math.max(entries - running, 0), running, "
          "workers}\n"
          "  end\n"
          "end\n"
          "return found\n";
