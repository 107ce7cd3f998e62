-- uses: optional.lua delivered.lua
-- Records a job for `lease`, and for `trusted` that it `wants` so many workers. `unfinished` counts
-- items, and `chunks` is "ENTRY,ITEMS;" for each posted one. The other arguments go in the record.
-- Returns {other jobs that want workers, its share in thousandths of a worker, idle workers}.
local job, pool, lease, trusted, wants, unfinished, chunks = unpack(ARGV)
local record, queue = root .. 'job:' .. job, root .. 'queue:' .. pool
local rivals = root .. 'wants:' .. pool

local function enlist(key, ms)
  call('ZADD', key, int(now + ms), job)
  call('ZREMRANGEBYSCORE', key, '-inf', int(now))
  if ms ~= 0 then keep(key, ms) end
end

local function write_record()
  local last_time, last_number = (delivered(queue) or '0-0'):match('(.*)-(.*)')
  local workers, queued = 0, tonumber(unfinished)
  for at, number, items in chunks:gmatch('(%d+)-(%d+),(%d+);') do
    if at - last_time < 0 or (at == last_time and number - last_number <= 0) then
      workers, queued = workers + 1, queued - items
    end
  end
  local since = queued > 0 and (tonumber(call('HMGET', record, 'since')[1]) or now)
  call('HSET', record, 'pool', pool, 'wants', wants, 'workers', workers, 'queued', int(queued),
       'since', since and int(since) or '', unpack(ARGV, 8))
  call('PEXPIRE', record, lease)
  enlist(root .. 'jobs', lease)
end

-- Equal shares, after the jobs that want less than that have what they want.
local function share_of(workers, jobs)
  if jobs >= workers or wants * jobs <= workers then return workers / jobs end
  local others = {}
  for _, other in ipairs(call('ZRANGE', rivals, 0, -1)) do
    if other ~= job then
      others[#others + 1] = tonumber(call('HMGET', root .. 'job:' .. other, 'wants')[1]) or 0
    end
  end
  table.sort(others)
  for _, wanted in ipairs(others) do
    if wanted * jobs >= workers then break end
    workers, jobs = workers - wanted, jobs - 1
  end
  return workers / jobs
end

return optional(function()
  write_record()
  enlist(rivals, wants == '0' and 0 or trusted)
  local others = call('ZCARD', rivals) - (wants == '0' and 0 or 1)
  if others <= 0 then return {0, 0, 0} end
  local workers = call('ZCOUNT', root .. 'roster:' .. pool, int(now), '+inf')
  return {others, 1000 * share_of(workers, others + 1), math.max(workers - call('XLEN', queue), 0)}
end)
