-- Moves a holder's deadline, never back.
--
-- ARGV[1]  id, token, TTL in ms
-- Returns  YES with the time left, or NO
local id, token, ttl = unpack('>c16I7I4', ARGV[1])
local mine = find(id)
-- With another token, a late copy of the acquire took the lock after it was lost.
if not mine or mine.kind ~= 'H' or mine.number ~= token then
  return reply(NO, 0, 0, NOBODY)
end
-- This writes even if the deadline stays, so that WAIT has something to confirm.
remove(mine)
mine.deadline = math.max(mine.deadline, now + ttl * 1000)
add(mine)
return reply(YES, 0, mine.deadline - now, NOBODY)
