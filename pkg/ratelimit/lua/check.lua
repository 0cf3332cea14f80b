-- Decides checks on one log in order, and charges those that fit.
--
-- KEYS[1]  the usage of one key
-- ARGV[1]  the window, in milliseconds
-- ARGV[2]  for each check: limit, cost
-- Returns  for each check: allowed, units used, µs until it fits, µs until the
--          log is empty, time of the charge
local checks = ARGV[2]
local reply, replies = nil, #checks > 10 and {}
local knownExcess, knownRetry -- a flood asks the same thing again and again

for position = 1, #checks, 10 do
  local limit, cost = unpack('>I5I5', checks, position)
  local excess, allowed, retry = used + charged + cost - limit, 0, 0
  if excess <= 0 then
    allowed, charged = 1, charged + cost
  elseif excess == knownExcess then
    retry = knownRetry
  elseif cost <= limit then
    -- It fits when the entry that holds the last unit of the excess leaves.
    local time, units, at, freed = stamp, 0, 1, 0
    local log, split = entries, front * ENTRY_SIZE
    while excess <= used and freed < excess do
      if split > 0 and at > split then log, split = unfolded(log, split), 0 end
      time, units, at = unpack(ENTRY, log, at)
      freed = freed + units
    end
    retry = time + window - now
    knownExcess, knownRetry = excess, retry
  end
  local last = charged > 0 and stamp or newest
  reply = pack('>I1I7I7I7I7', allowed, used + charged, retry, last and last + window - now or 0, stamp)
  if replies then replies[#replies + 1] = reply end
end
if replies then reply = table.concat(replies) end
