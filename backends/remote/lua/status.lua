-- uses: pools.lua
-- Returns {{pool, description, queued, running, {{worker, host, pid, state, chunks}, ...}}, ...}.
local found = {}
for _, pool in ipairs(call('ZRANGE', root .. 'pools', 0, -1)) do
  local description = call('GET', root .. 'pool:' .. pool)
  local queue, entries, running, workers = root .. 'queue:' .. pool, 0, 0, {}
  if call('EXISTS', queue) == 1 then
    entries, running = call('XLEN', queue), call('XPENDING', queue, 'workers')[1]
  end
  for i, worker in ipairs(live(pool)) do
    workers[i] = {worker, unpack(call('HMGET', root .. 'worker:' .. worker,
                                      'host', 'pid', 'state', 'chunks'))}
  end
  if description and entries + #workers > 0 then
    found[#found + 1] = {pool, description, math.max(entries - running, 0), running, workers}
  end
end
return found
