-- uses: lock.lua
-- Returns {token, takeover}, or {"", milliseconds until the holder's lease ends}.
local deadline = now + lease
local function note_deadline()
  call('HSET', waiters, claim, int(deadline) .. ' ' .. bell .. ' ' .. me)
  keep(line, lease)
  keep(waiters, lease)
end
local in_line = call('ZSCORE', line, claim)
if in_line then note_deadline() end
if owner ~= claim and (not owner or tonumber(ends) <= now) then
  local why = taken == '1' and who .. ' let its lease run out' or takeover or ''
  if not pass_on(why) then grant(claim, me, why) end
end
if owner == claim then
  save(deadline, '1')
  return {token, takeover}
end
if bell ~= '' and not in_line then
  local last = call('ZRANGE', line, -1, -1, 'WITHSCORES')[2] or 0
  call('ZADD', line, int(last + 1), claim)
  note_deadline()
end
return {'', ends - now}
