-- Runs what jobs can do without. If the server refuses a command, the result is its reason.
local function optional(work)
  local passed, result = pcall(work)
  if passed then return result end
  return type(result) == 'table' and tostring(result.err) or tostring(result)
end
