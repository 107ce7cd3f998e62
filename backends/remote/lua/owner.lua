-- uses: lock.lua
-- Returns {the holder or "", token, waiters, milliseconds until the lease ends}.
if not owner or tonumber(ends) <= now then return {'', '0', 0, 0} end
return {who, token, call('ZCARD', line), ends - now}
