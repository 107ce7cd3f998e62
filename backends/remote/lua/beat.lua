-- uses: pools.lua forget.lua
-- `description` and `caller` may be "", and `ticket` is "SESSION:TICKET". The arguments after it
-- describe the chunk that the worker runs, if there is a `caller`.
-- Returns {1 if the pool has a description, 1 if the caller is alive}.
local pool, worker, lease, expiry, description, state, host, pid, chunks, caller, ticket =
  unpack(ARGV)
local roster, about = root .. 'roster:' .. pool, root .. 'pool:' .. pool
local kept = lease + expiry
open(root .. 'queue:' .. pool, kept)
open(root .. 'queue:' .. pool .. ':' .. worker, kept)
if description ~= '' then call('SET', about, description, 'KEEPTTL') end
call('ZADD', root .. 'pools', 'GT', int(now + kept), pool)
call('ZREMRANGEBYSCORE', root .. 'pools', '-inf', int(now))
if state ~= 'offline' then call('ZADD', roster, int(now + lease), worker) end
call('HSET', root .. 'worker:' .. worker, 'host', host, 'pid', pid, 'state', state,
     'chunks', chunks)
if caller == '' then
  call('HDEL', root .. 'worker:' .. worker, 'job', 'label', 'task', 'item', 'items', 'since')
else
  local job, label, task, item, items, ms = unpack(ARGV, 12)
  call('HSET', root .. 'worker:' .. worker, 'job', job, 'label', label, 'task', task, 'item', item,
       'items', items, 'since', int(now - ms))
end
for _, key in ipairs({roster, about, root .. 'pools', root .. 'worker:' .. worker}) do
  keep(key, kept)
end
-- A dead worker is kept for `expiry`, so that a caller that still waits learns of the loss.
for _, dead in ipairs(call('ZRANGEBYSCORE', roster, '-inf', int(now - expiry),
                           'LIMIT', 0, 4)) do
  forget(pool, dead)
end
if caller ~= '' then
  call('SET', root .. 'held:' .. caller .. ':' .. ticket, worker, 'PX', lease)
end
return {call('EXISTS', about), call('EXISTS', root .. 'inbox:' .. caller)}
