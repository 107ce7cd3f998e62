-- uses: pools.lua
-- Returns {{pool, description, live workers}, ...}.
local found = {}
for _, pool in ipairs(call('ZRANGE', root .. 'pools', 0, -1)) do
  local description, count = call('GET', root .. 'pool:' .. pool), #live(pool)
  if description and count > 0 then found[#found + 1] = {pool, description, count} end
end
return found
