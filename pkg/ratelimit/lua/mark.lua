-- Marks a charge as settled by one call, or takes that call's mark back.
--
-- KEYS[1]  the mark
-- ARGV[1]  the charge's time; 1 to mark or 0 to unmark; the call's id
-- Returns  nothing, if another call has marked it
local stamp, marking, at = struct.unpack('>I7I1', ARGV[1])
local id, marked = string.sub(ARGV[1], at), redis.call('GET', KEYS[1])
if marked and marked ~= id then return '' end
if marking == 1 then
  redis.call('SET', KEYS[1], id, 'PX', math.ceil((math.max(stamp - now, 0) + SETTLE_WITHIN) / 1000) + EXPIRY_SLACK_MS)
else
  redis.call('DEL', KEYS[1])
end
return id
