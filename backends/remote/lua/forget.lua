-- The chunks that the worker held vanish, and their callers post them again.
local function forget(pool, worker)
  local queue = root .. 'queue:' .. pool
  if call('EXISTS', queue) == 1 then
    for _, held in ipairs(call('XPENDING', queue, 'workers', '-', '+', 100, worker)) do
      call('XDEL', queue, held[1])
    end
    call('XGROUP', 'DELCONSUMER', queue, 'workers', worker)
  end
  call('DEL', queue .. ':' .. worker, root .. 'worker:' .. worker)
  call('ZREM', root .. 'roster:' .. pool, worker)
end
