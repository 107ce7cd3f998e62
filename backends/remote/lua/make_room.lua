-- uses: optional.lua
-- Removes args that no job uses, the oldest first, before the arg "DIGEST:SIZE" is sent. The latest
-- few stay, and more if they are small, unless the server would be over three quarters full.
local FEW, MOST, MOST_BYTES = 4, 64, 32 * 2 ^ 20
local arg, expiry = unpack(ARGV)
local args = root .. 'args'

local function room()
  local info = tostring(redis.pcall('INFO', 'memory'))
  local limit, used = tonumber(info:match('maxmemory:(%d+)')), info:match('used_memory:(%d+)')
  return limit and limit > 0 and used and limit * 0.75 - used or math.huge
end

return optional(function()
  local in_use, spare, bytes = {}, {}, 0
  for _, job in ipairs(call('ZRANGE', root .. 'jobs', 0, -1)) do
    in_use[call('HMGET', root .. 'job:' .. job, 'arg')[1] or ''] = true
  end
  for _, other in ipairs(call('ZRANGE', args, 0, -1)) do
    local digest, size = other:match('^(%x+):(%d+)$')
    if not in_use[digest] then
      if digest and call('EXISTS', root .. 'arg:' .. digest) == 1 then
        spare[#spare + 1], bytes = {other, digest, size}, bytes + size
      else
        call('ZREM', args, other)
      end
    end
  end
  local lacking = arg:match(':(%d+)') - room()
  for i, old in ipairs(spare) do
    local left = #spare - i + 1
    if lacking <= 0 and (left <= FEW or (left <= MOST and bytes <= MOST_BYTES)) then break end
    -- UNLINK would free the memory only later.
    call('DEL', root .. 'arg:' .. old[2])
    call('ZREM', args, old[1])
    bytes, lacking = bytes - old[3], lacking - old[3]
  end
  call('ZADD', args, int(time[1] * 1000000 + time[2]), arg)
  keep(args, expiry)
  return 1
end)
