-- Gives one call the right to settle a charge.
--
-- KEYS[1]  the mark
-- ARGV     the charge's time, and the call's id
-- Returns  nothing, if another call has it
local stamp, id = struct.unpack('>I7', ARGV[1]), ARGV[2]
local marked = redis.call('GET', KEYS[1])
if marked and #marked ~= #id then error('FOREIGN') end
if marked and marked ~= id then return '' end
redis.call('SET', KEYS[1], id, 'PX', math.ceil((math.max(stamp - now, 0) + SETTLE_WITHIN) / 1000) + EXPIRY_SLACK_MS)
return id
