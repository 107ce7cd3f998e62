-- uses: lock.lua revive.lua
-- Returns {1 if the claim held the lock}. A claim that only waits leaves the line.
if owner ~= claim then
  leave(claim)
  return {0}
end
if not pass_on(taken == '1' and '' or takeover) then call('DEL', lock) end
return {1}
