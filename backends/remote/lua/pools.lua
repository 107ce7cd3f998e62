local function live(pool)
  return call('ZRANGEBYSCORE', root .. 'roster:' .. pool, int(now), '+inf')
end
local function open(queue, ms)
  if call('EXISTS', queue) == 0 then
    call('XGROUP', 'CREATE', queue, 'workers', '0', 'MKSTREAM')
  end
  keep(queue, ms)
end
