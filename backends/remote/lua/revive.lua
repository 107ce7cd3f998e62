-- A restarted server grants nothing while a lease from before may run, so the highest token that
-- comes back in that time is the holder's.
if survivor ~= '' and owner ~= group and (not owner or tonumber(token) < tonumber(survivor)) then
  owner, who, token, takeover, taken = claim, me, survivor, '', '1'
  if slots ~= '' then begin_group() end
  call('SET', counter, int(math.max(call('GET', counter) or 0, survivor)))
end
if survivor ~= '' and owner == group then
  token = int(math.max(token, survivor))
  call('SET', counter, int(math.max(call('GET', counter) or 0, survivor)))
  share()
end
