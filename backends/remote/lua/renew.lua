-- uses: lock.lua revive.lua
-- Returns {1 if the claim held the lock}.
if is_reader() then
  share()
  return {1}
end
if owner ~= claim then return {0} end
save(now + lease, '1')
return {1}
