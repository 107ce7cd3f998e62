#!lua flags=allow-oom,no-cluster
-- Every script begins with this, and goes on with the files that its line "uses:" names.
-- What scripts store is small and bounded, so they may run on a server that is full.
local root, call = KEYS[1], redis.call
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function int(number) return string.format('%.0f', number) end
local function keep(key, ms)
  if call('PTTL', key) < tonumber(ms) then call('PEXPIRE', key, int(ms)) end
end
