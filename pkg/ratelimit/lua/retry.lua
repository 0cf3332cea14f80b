-- Finds when the denied cost fits this log, and acts on the denial. It follows the
-- write, because merging may have moved the charge that the denial waits for.
local excess = used + cost - limit
if excess > 0 and cost <= limit then
  -- It fits when the entry that holds the last unit of the excess leaves.
  local time, units, at, freed = 0, 0, 1, 0
  while freed < excess do
    if front > 0 and at > front * ENTRY_SIZE then entries, front = unfolded(key, field, entries, front * ENTRY_SIZE), 0 end
    time, units, at = unpack(ENTRY, entries, at)
    freed = freed + units
  end
  retry = time + window - now
end

if blocked > 0 then
  block = BLOCKED
elseif excess > 0 and blockFor > 0 and onDenial == START_BLOCK then
  block, blocked = NEWLY_BLOCKED, blockFor
  redis.call('HSET', key, BLOCK, pack('>I7', now + blockFor))
  local ttl = blockFor / 1000 + EXPIRY_SLACK_MS
  if redis.call('PEXPIRE', key, ttl, 'NX') == 0 then redis.call('PEXPIRE', key, ttl, 'GT') end
end
if retry < blocked then retry = blocked end

-- The usage or the lockout that denies it has given the key a TTL.
if retry > 0 and onDenial == NOTE_WAITER then redis.call('HSETNX', key, WAITED, '') end
