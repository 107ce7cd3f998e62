-- uses: optional.lua
-- Removes the record of a job. `arg` is "DIGEST:SIZE" if it leaves one on the server, else "".
local job, pool, expiry, arg = unpack(ARGV)
return optional(function()
  call('DEL', root .. 'job:' .. job)
  call('ZREM', root .. 'jobs', job)
  call('ZREM', root .. 'wants:' .. pool, job)
  if arg ~= '' then
    call('ZADD', root .. 'args', int(time[1] * 1000000 + time[2]), arg)
    keep(root .. 'args', expiry)
  end
  return 1
end)
