-- Adds a message to a stream. A capped stream keeps only its latest entries.
local stream, expiry, capped, message = root .. ARGV[1], unpack(ARGV, 2)
call('XADD', stream, '*', 'm', message)
if capped == '1' then call('XTRIM', stream, 'MAXLEN', 256) end
keep(stream, expiry)
return 1
