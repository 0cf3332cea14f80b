-- Empties a key's logs and ends its lockout. Every charge so far has a time up to
-- that of the reset, and every later one a time after it.
--
-- KEYS[1]  the usage of one key
-- ARGV     the channel for waiters, then the fields of the logs that it is about to need
local key, channel = KEYS[1], table.remove(ARGV, 1)
local logs, others, resetAt = ARGV, {}, now

for _, field in ipairs(redis.call('HKEYS', key)) do
  if string.find(field, '^%d+$') then
    local stored, floor, used, front = redis.call('HGET', key, field), 0, 0, 0
    --[[head]]
    local newest = #stored > HEAD_SIZE and unpack(ENTRY, stored, #stored - ENTRY_SIZE + 1) or floor
    logs[#logs + 1], resetAt = field, math.max(resetAt, newest)
  elseif field ~= RESET and field ~= WAITED then
    others[#others + 1] = field
  end
end

-- The key is never empty in between: one that is moving could not be made again.
redis.call('HSET', key, RESET, pack('>I7', resetAt))
redis.call('PEXPIRE', key, math.ceil((resetAt - now + SETTLE_WITHIN) / 1000) + EXPIRY_SLACK_MS)
for _, field in ipairs(logs) do redis.call('HSET', key, field, pack(HEAD, VERSION, resetAt, 0, 0)) end
for _, field in ipairs(others) do redis.call('HDEL', key, field) end
--[[wake]]
return ''
