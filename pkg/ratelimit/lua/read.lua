-- Reads the log of one key and field, without the charges that have left its window.
local floor, used, front, entries = now - 1, 0, 0, ''
local newest, newestUnits -- the last entry
local sinceFold -- if it was folded, the entries added since

local stored = redis.call('HGET', key, field)
if stored then
  --[[head]]
  if front > 0 then sinceFold = (#stored - HEAD_SIZE) / ENTRY_SIZE - front end

  local at = HEAD_SIZE + 1
  while at < #stored do
    local time, units = unpack(ENTRY, stored, at)
    if time + window > now then
      newest, newestUnits = unpack(ENTRY, stored, #stored - ENTRY_SIZE + 1)
      break
    end
    floor, used, at = time, used - units, at + ENTRY_SIZE
    if front > 0 then
      front = front - 1
      if front == 0 then stored, at = unfolded(key, field, sub(stored, at), 0), 1 end
    end
  end
  entries = sub(stored, at)
end
