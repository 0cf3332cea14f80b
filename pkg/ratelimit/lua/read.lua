-- Reads the log of one window, without the charges that have left it. The log is
-- the field ARGV[1] of the hash KEYS[1], named by the window in milliseconds:
--
--   version, floor, used, front, entries...      an entry is (time, units)
--
-- floor  no charge made at or before this time is in the log
-- used   the units of all entries
-- front  if not 0, the log is folded: the entries that follow this many are in
--        a second field, the middle. Most checks touch only a log's two ends,
--        and Lua pays for every byte that it reads.
--
-- A script is this file, a decision, write.lua and retry.lua. They share locals, not
-- functions and tables, which Lua would build anew on each run at a third more cost.
local HEAD, HEAD_SIZE, VERSION = '>I1I7I7I1', 16, 1
local ENTRY, ENTRY_SIZE = '>I7I5', 12

local key, field = KEYS[1], ARGV[1]
local sub, pack, unpack = string.sub, struct.pack, struct.unpack
local window = field * 1000

-- Puts the middle back, after this many bytes.
local function unfolded(entries, split)
  local middle = redis.call('HGET', KEYS[1], ARGV[1] .. '+') or error('FOREIGN')
  return string.sub(entries, 1, split) .. middle .. string.sub(entries, split + 1)
end

local floor, used, front, entries = now - 1, 0, 0, ''
local newest -- the time of the last entry
local sinceFold -- if it was folded, the entries added since

local stored = redis.call('HGET', key, field)
if stored then
  if #stored < HEAD_SIZE or (#stored - HEAD_SIZE) % ENTRY_SIZE ~= 0 then error('FOREIGN') end
  local version, at
  version, floor, used, front, at = unpack(HEAD, stored)
  if version ~= VERSION then error('FOREIGN') end
  if front > 0 then sinceFold = (#stored - HEAD_SIZE) / ENTRY_SIZE - front end

  while at < #stored do
    local time, units = unpack(ENTRY, stored, at)
    if time + window > now then
      newest = unpack(ENTRY, stored, #stored - ENTRY_SIZE + 1)
      break
    end
    floor, used, at = time, used - units, at + ENTRY_SIZE
    if front > 0 then
      front = front - 1
      if front == 0 then stored, at = unfolded(sub(stored, at), 0), 1 end
    end
  end
  entries = sub(stored, at)
end

-- The decision adds to these. If the clock steps back, new entries still come last.
local charged, stamp = 0, newest or floor + 1
if stamp < now then stamp = now end
