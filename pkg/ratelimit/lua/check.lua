-- Decides checks on one log in order, and charges those that fit.
--
-- KEYS[1]  the usage of one key
-- ARGV[1]  the window, in milliseconds
-- ARGV[2]  for each check: limit, cost
-- Returns  for each check: allowed, units used, µs until it fits, µs until the
--          log is empty, time of the charge
local log, checks = open(ARGV[1]), ARGV[2]

-- If the clock steps back, new entries must still come last.
local stamp = math.max(now, log.newest or log.floor + 1)
local used, newest = log.used, log.newest
local replies = {}
local knownExcess, knownRetry -- a flood asks the same thing again and again

for at = 1, #checks, 10 do
  local limit, cost = unpack('>I5I5', checks, at)
  local excess, allowed, retry = used + cost - limit, 0, 0
  if excess <= 0 then
    allowed, used, newest = 1, used + cost, stamp
  elseif cost <= limit then
    if excess ~= knownExcess then
      knownExcess, knownRetry = excess, (timeToFree(log, excess) or stamp) + log.window - now
    end
    retry = knownRetry
  end
  replies[#replies + 1] = pack('>I1I7I7I7I7', allowed, used, retry, newest and newest + log.window - now or 0, stamp)
end

if used > log.used then
  charge(log, stamp, used - log.used)
elseif log.changed then
  save(log)
end
return replies[2] and table.concat(replies) or replies[1]
