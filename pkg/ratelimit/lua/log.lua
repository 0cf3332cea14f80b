-- The log of one window: its charges in order of time. It is one field of the
-- hash KEYS[1], named by the window in milliseconds:
--
--   version, floor, used, front, entries...      an entry is (time, units)
--
-- floor  no charge made at or before this time is in the log
-- used   the units of all entries
-- front  if not 0, the log is folded: the entries that follow this many are in
--        a second field, the middle. Most checks touch only a log's two ends,
--        and Lua pays for every byte that it reads.
local HEAD, HEAD_SIZE, VERSION = '>I1I7I7I1', 16, 1
local ENTRY, ENTRY_SIZE = '>I7I5', 12
local EXACT = 128 -- newest entries that are never merged, and buckets in a window
local FOLD_AT, FRONT = 40, 16

local key, sub, pack, unpack = KEYS[1], string.sub, struct.pack, struct.unpack

-- Returns all the entries, in order.
local function unfolded(log, entries, front)
  if front == 0 then return entries end
  local middle = redis.call('HGET', key, log.field .. '+') or error('FOREIGN')
  return sub(entries, 1, front * ENTRY_SIZE) .. middle .. sub(entries, front * ENTRY_SIZE + 1)
end

-- Reads a log, without the entries that have left the window.
local function open(field)
  local window = field * 1000
  local log = {field = field, window = window, floor = now - 1, used = 0, front = 0, entries = '', newest = false, folded = false}
  local stored = redis.call('HGET', key, field)
  if not stored then return log end
  if #stored % ENTRY_SIZE ~= HEAD_SIZE % ENTRY_SIZE or #stored < HEAD_SIZE then error('FOREIGN') end
  local version, floor, used, front, at = unpack(HEAD, stored)
  if version ~= VERSION then error('FOREIGN') end

  -- While folded, how many entries came since the last merge.
  if front > 0 then log.folded = (#stored - HEAD_SIZE) / ENTRY_SIZE - front end
  while at < #stored do
    local time, units = unpack(ENTRY, stored, at)
    if time + window > now then break end
    if front == 1 then
      stored, at = unfolded(log, sub(stored, at), 1), 1
    end
    if front > 0 then front = front - 1 end
    floor, used, at = time, used - units, at + ENTRY_SIZE
    log.changed = true
  end
  if at < #stored then log.newest = unpack(ENTRY, stored, #stored - ENTRY_SIZE + 1) end
  log.floor, log.used, log.front, log.entries = floor, used, front, sub(stored, at)
  return log
end

-- Returns the time of the entry whose leaving frees this many units, or nil if
-- the whole log has fewer.
local function timeToFree(log, units)
  local entries, front = log.entries, log.front
  local at = 1
  while at < #entries do
    local time, freed = unpack(ENTRY, entries, at)
    units, at = units - freed, at + ENTRY_SIZE
    if units <= 0 then return time end
    if at > front * ENTRY_SIZE then entries, front = unfolded(log, entries, front), 0 end
  end
end

-- Merges, bucket by bucket, the entries that are no longer among the newest.
-- Only the last few of them, as many as have come since, are not merged yet.
local function merged(log, entries)
  local last = #entries / ENTRY_SIZE - EXACT
  if last < 2 then return entries end
  local first = math.max(1, last - log.folded - 1)
  local width, parts = math.floor(log.window / EXACT), {sub(entries, 1, (first - 1) * ENTRY_SIZE)}
  local time, units, at = unpack(ENTRY, entries, (first - 1) * ENTRY_SIZE + 1)
  for _ = first + 1, last do
    local nextTime, nextUnits = unpack(ENTRY, entries, at)
    if nextTime - nextTime % width > time then
      parts[#parts + 1] = pack(ENTRY, time, units)
      units = 0
    end
    time, units, at = nextTime, units + nextUnits, at + ENTRY_SIZE
  end
  return table.concat(parts) .. pack(ENTRY, time, units) .. sub(entries, at)
end

local function save(log)
  local entries, field = log.entries, log.field
  if #entries <= FOLD_AT * ENTRY_SIZE then
    redis.call('HSET', key, field, pack(HEAD, VERSION, log.floor, log.used, log.front) .. entries)
    if log.folded and log.front == 0 then redis.call('HDEL', key, field .. '+') end
    return
  end
  entries = merged(log, unfolded(log, entries, log.front))
  local ends = sub(entries, 1, FRONT * ENTRY_SIZE) .. sub(entries, -ENTRY_SIZE)
  redis.call('HSET', key, field, pack(HEAD, VERSION, log.floor, log.used, FRONT) .. ends,
    field .. '+', sub(entries, FRONT * ENTRY_SIZE + 1, -ENTRY_SIZE - 1))
end

-- Adds units at a time no earlier than the newest entry's, and saves the log.
local function charge(log, time, units)
  local newest, entries = log.newest, log.entries
  log.used = log.used + units
  if time == newest then
    local _, earlier = unpack(ENTRY, entries, #entries - ENTRY_SIZE + 1)
    entries, units = sub(entries, 1, -ENTRY_SIZE - 1), units + earlier
  end
  log.entries = entries .. pack(ENTRY, time, units)
  save(log)

  -- The TTL covers every charge up to the end of this quarter of the window,
  -- so only the first in a quarter need set it. It is never shortened.
  local quarter = log.window / 4
  local quarterStart = time - time % quarter
  if not newest or newest < quarterStart then
    local ttl = math.ceil((quarterStart + quarter + log.window - now) / 1000) + EXPIRY_SLACK_MS
    if newest or redis.call('PEXPIRE', key, ttl, 'NX') == 0 then redis.call('PEXPIRE', key, ttl, 'GT') end
  end
end
