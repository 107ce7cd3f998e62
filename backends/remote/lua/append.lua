-- Adds a message to a stream. One that nobody empties is `capped`: its entries stay for `expiry`,
-- so that a reader that lags still finds them.
local stream, expiry, capped, message = root .. ARGV[1], unpack(ARGV, 2)
call('XADD', stream, '*', 'm', message)
if capped == '1' then
  call('XTRIM', stream, 'MINID', int(now - expiry))
  call('XTRIM', stream, 'MAXLEN', 16384)
end
keep(stream, expiry)
return 1
