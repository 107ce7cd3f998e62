-- A server does not tell when it was promoted, so the first client to notice writes that down.
-- Returns {the milliseconds since then}. The argument is the replication id that it took then.
local key = root .. 'promoted'
local id, since = (call('GET', key) or ''):match('^(%x+) (%d+)$')
if id ~= ARGV[1] then
  since = now
  call('SET', key, ARGV[1] .. ' ' .. int(now))
end
return {math.max(now - since, 0)}
