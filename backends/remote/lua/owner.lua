-- uses: lock.lua
-- Returns {the holder or "", token, waiters, milliseconds until the lease ends}, and then each
-- reader.
if not owner or tonumber(ends) <= now then return {'', '0', 0, 0} end
local reply = {who, token, call('ZCARD', line), ends - now}
for _, reader in ipairs(owner:match('^readers:') and call('HVALS', readers) or {}) do
  local deadline, its_who = reader:match('^(%d+) (.*)$')
  if tonumber(deadline) > now then reply[#reply + 1] = its_who end
end
return reply
