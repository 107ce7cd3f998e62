-- A restarted server grants nothing while a lease from before may run, so the highest token that
-- comes back in that time is the holder's.
if survivor ~= '' and (not owner or tonumber(token) < tonumber(survivor)) then
  owner, who, token, takeover, taken = claim, me, survivor, '', '1'
  call('SET', counter, int(math.max(call('GET', counter) or 0, survivor)))
end
