-- A release hands the lock to the first waiter, and rings that waiter's bell. The bell is only a
-- hint: the grant is the reply to `acquire`. Until then the lock lasts to the waiter's own
-- deadline, so any number of dead waiters cost one lease in all.
-- `bell` is "" to join no line. `survivor` is the token of a grant that has outlived a restart of
-- the server, else "".
-- `slots` is "" for a writer. Readers hold the lock as one owner, "readers:SLOTS", until the latest
-- of their deadlines. They wait in the same line, where their claims start with "r".
local name, claim, lease, me, bell, survivor, slots, overtakes = unpack(ARGV)
local readers, group = root .. 'readers:' .. name, 'readers:' .. (slots or '')
local lock, line = root .. 'lock:' .. name, root .. 'line:' .. name
local waiters, counter = root .. 'waiters:' .. name, root .. 'token'
local owner, ends, who, token, takeover, taken =
  unpack(call('HMGET', lock, 'owner', 'ends', 'who', 'token', 'takeover', 'taken'))
local function save(till, is_taken)
  ends = till
  call('HSET', lock, 'owner', owner, 'ends', int(ends), 'who', who, 'token', token,
       'takeover', takeover, 'taken', is_taken)
  -- The record outlasts the lease by an hour: if nobody took over, the holder may go on.
  call('PEXPIREAT', lock, int(ends + 3600000))
end
local function leave(waiter)
  if call('ZREM', line, waiter) == 1 then call('HDEL', waiters, waiter) end
end
local function grant(to, its_who, why)
  local floor = time[1] * 1000000 + time[2]
  token = int(math.max((call('GET', counter) or 0) + 1, floor))
  call('SET', counter, token)
  owner, who, takeover = to, its_who, why
end
local function ring(its_bell, deadline)
  call('RPUSH', root .. 'bell:' .. its_bell, 1)
  call('PEXPIREAT', root .. 'bell:' .. its_bell, deadline)
end
local function pass_on(why)
  while true do
    local first = call('ZRANGE', line, 0, 0)[1]
    if not first then return false end
    local record = call('HGET', waiters, first) or ''
    local deadline, its_bell, its_who = record:match('^(%d+) (%x+) (.*)$')
    leave(first)
    if deadline and tonumber(deadline) > now then
      grant(first, its_who, why)
      save(tonumber(deadline), '0')
      if first ~= claim then ring(its_bell, deadline) end
      return true
    end
  end
end
-- Whether no writer is in line before this claim. With `wake`, it rings the readers that it passes.
local function is_next(wake)
  for _, waiter in ipairs(call('ZRANGE', line, 0, -1)) do
    if waiter == claim then break end
    local deadline, its_bell = (call('HGET', waiters, waiter) or ''):match('^(%d+) (%x+)')
    if deadline and tonumber(deadline) > now then
      if waiter:sub(1, 1) ~= 'r' then return false end
      if wake then ring(its_bell, deadline) end
    end
  end
  return true
end
local function is_reader() return owner == group and call('HEXISTS', readers, claim) == 1 end
local function begin_group()
  call('DEL', readers)
  owner, who, takeover, ends = group, 'its readers', '', 0
end
local function share()
  call('HSET', readers, claim, int(now + lease) .. ' ' .. me)
  save(math.max(ends, now + lease), '0')
  keep(readers, lease + 3600000)
end
