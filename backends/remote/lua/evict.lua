-- uses: lock.lua
if owner and not pass_on(who .. ' was removed by force') then call('DEL', lock) end
return {1}
