-- uses: lock.lua revive.lua
-- Returns {1 if the claim held the lock}. A claim that only waits leaves the line.
if is_reader() then
  call('HDEL', readers, claim)
  local all, latest = call('HGETALL', readers), 0
  for i = 1, #all, 2 do
    local deadline = tonumber(all[i + 1]:match('^%d+'))
    if deadline <= now then call('HDEL', readers, all[i]) end
    latest = math.max(latest, deadline)
  end
  if latest > now then
    save(latest, '0')
    return {1}
  end
elseif owner ~= claim then
  leave(claim)
  if owner and owner:match('^readers:') then is_next(true) end
  return {0}
end
if not pass_on(taken == '1' and '' or takeover) then call('DEL', lock) end
return {1}
