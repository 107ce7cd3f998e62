-- uses: pools.lua delivered.lua optional.lua
-- Returns {pools, jobs, now}, where
--   a pool is {pool, description, queued, running, workers, when its oldest queued chunk came},
--   a worker is {worker, host, pid, state, chunks, job, label, task, item, items, since},
--   a job is {job, the fields of its record that the arguments name...}.
local function oldest_queued(queue)
  return optional(function()
    local next_up = call('XRANGE', queue, '(' .. delivered(queue), '+', 'COUNT', 1)[1]
    return next_up and tonumber(next_up[1]:match('%d+')) or now
  end)
end
local pools, jobs = {}, {}
for _, pool in ipairs(call('ZRANGE', root .. 'pools', 0, -1)) do
  local description = call('GET', root .. 'pool:' .. pool)
  local queue, entries, running, workers = root .. 'queue:' .. pool, 0, 0, {}
  if call('EXISTS', queue) == 1 then
    entries, running = call('XLEN', queue), call('XPENDING', queue, 'workers')[1]
  end
  for i, worker in ipairs(live(pool)) do
    workers[i] = {worker, unpack(call('HMGET', root .. 'worker:' .. worker, 'host', 'pid', 'state',
                                      'chunks', 'job', 'label', 'task', 'item', 'items', 'since'))}
  end
  if description and entries + #workers > 0 then
    local queued = math.max(entries - running, 0)
    pools[#pools + 1] = {pool, description, queued, running, workers,
                         queued == 0 and now or oldest_queued(queue)}
  end
end
local names = call('ZRANGEBYSCORE', root .. 'jobs', int(now), '+inf')
table.sort(names)
for i, job in ipairs(names) do
  jobs[i] = {job, unpack(call('HMGET', root .. 'job:' .. job, unpack(ARGV)))}
end
return {pools, jobs, now}
