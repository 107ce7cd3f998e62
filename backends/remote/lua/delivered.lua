-- The id of the latest entry that a worker has taken from a queue, or nil if there is no queue.
local function delivered(queue)
  local group = call('EXISTS', queue) == 1 and call('XINFO', 'GROUPS', queue)[1] or {}
  for i = 1, #group, 2 do
    if group[i] == 'last-delivered-id' then return group[i + 1] end
  end
end
