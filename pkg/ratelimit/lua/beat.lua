-- Notes that a sidecar lives, or has left, and counts those that do.
--
-- KEYS[1]  the sidecars, each with the millisecond until which it counts
-- ARGV     this one's id, and how many milliseconds it counts for
-- Returns  their number
local millis = math.floor(now / 1000)
redis.call('ZADD', KEYS[1], string.format('%.0f', millis + ARGV[2]), ARGV[1])
if redis.call('PEXPIRE', KEYS[1], ARGV[2] + EXPIRY_SLACK_MS, 'NX') == 0 then redis.call('PEXPIRE', KEYS[1], ARGV[2] + EXPIRY_SLACK_MS, 'GT') end
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', string.format('%.0f', millis))
return struct.pack('>I4', redis.call('ZCARD', KEYS[1]))
