-- uses: lock.lua
-- Returns {token, takeover}, or {"", milliseconds until the holder's lease ends}, or
-- {"", -1, the readers' slots} if this claim counts others.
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
if owner == claim and slots ~= '' then
  local why = takeover
  begin_group()
  share()
  is_next(true)
  return {token, why}
elseif slots ~= '' and owner ~= group and owner:match('^readers:') then
  return {'', -1, tonumber(owner:match('%d+'))}
elseif owner == group and (overtakes == '1' or is_reader() or is_next()) then
  leave(claim)
  grant(group, who, '')
  share()
  return {token, ''}
elseif owner == claim then
  save(deadline, '1')
  return {token, takeover}
end
if bell ~= '' and not in_line then
  local last = call('ZRANGE', line, -1, -1, 'WITHSCORES')[2] or 0
  call('ZADD', line, int(last + 1), claim)
  note_deadline()
end
return {'', ends - now}
