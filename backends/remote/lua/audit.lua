-- uses: pools.lua
-- `withdraw` is 0 or 1, and `digest` is the arg's or "". `chunks` is "POSTING,TICKET,ENTRY,WORKER;"
-- for each, where WORKER is empty unless the chunk is pinned.
-- Returns {{live worker, ...}, replies in the inbox, segments of the arg, 1 if the inbox was made,
-- {posting, its lost worker or "" if it has vanished, ...}}.
local pool, caller, session, expiry, withdraw, digest, chunks = unpack(ARGV)
local shared, inbox = root .. 'queue:' .. pool, root .. 'inbox:' .. caller
local made = 1 - call('EXISTS', inbox)
if made == 1 then call('XADD', inbox, 'MAXLEN', 0, '*', 'm', '') end
keep(inbox, expiry)
open(shared, expiry)
keep(root .. 'arg:' .. digest, expiry)
local workers, alive, verdicts = live(pool), {}, {}
for _, worker in ipairs(workers) do alive[worker] = true end
local function judge(ticket, entry, pinned)
  local queue = pinned == '' and shared or shared .. ':' .. pinned
  if pinned ~= '' and not alive[pinned] then return pinned end
  if call('EXISTS', queue) == 1 then
    local held = call('XPENDING', queue, 'workers', entry, entry, 1)[1]
    if held then return not alive[held[2]] and held[2] end
    if withdraw == '1' then
      call('XDEL', queue, entry)
    -- A forced claim succeeds only if the entry exists, and does not copy it as XRANGE would.
    elseif call('XCLAIM', queue, 'workers', 'audit', 0, entry, 'FORCE', 'JUSTID')[1] then
      call('XACK', queue, 'workers', entry)
      return false
    end
  end
  -- A restart loses the entry, but its worker may be running it still.
  local holder = call('GET', root .. 'held:' .. caller .. ':' .. session .. ':' .. ticket)
  return not alive[holder] and ''
end
for posting, ticket, entry, pinned in chunks:gmatch('(%x+),(%x+),([%d-]+),(%x*);') do
  local verdict = judge(ticket, entry, pinned)
  if verdict then
    verdicts[#verdicts + 1] = posting
    verdicts[#verdicts + 1] = verdict
  end
end
return {workers, call('XLEN', inbox), call('HLEN', root .. 'arg:' .. digest), made,
        verdicts}
