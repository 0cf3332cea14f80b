-- Decides checks on one log in order, and charges those that fit.
--
-- KEYS[1]  the usage of one key
-- ARGV[1]  the window, in milliseconds
-- ARGV[2]  for each check: limit, cost
-- Returns  for each check: allowed, units used, µs until the log is empty, time
--          of the charge, µs until it fits
local checks = ARGV[2]
local reply, replies = nil, #checks > 10 and {}
local excesses -- of the denials whose replies retry.lua completes

for position = 1, #checks, 10 do
  local limit, cost = unpack('>I5I5', checks, position)
  local excess = used + charged + cost - limit
  if excess <= 0 then charged = charged + cost end
  local last = charged > 0 and stamp or newest
  reply = pack('>I1I7I7I7I7', excess <= 0 and 1 or 0, used + charged, last and last + window - now or 0, stamp, 0)
  if excess > 0 and cost <= limit then
    excesses, replies = excesses or {}, replies or {}
    excesses[#replies + 1] = excess
  end
  if replies then replies[#replies + 1] = reply end
end
