-- Takes one bounded step through a server's keys.
--
-- ARGV     the cursor, the pattern, how many keys to look at
-- Returns  the next cursor and the keys that match, each after its length
local step = redis.call('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', ARGV[3])
local parts = {struct.pack('>I4', #step[1]) .. step[1]}
for i, key in ipairs(step[2]) do parts[i + 1] = struct.pack('>I4', #key) .. key end
return table.concat(parts)
