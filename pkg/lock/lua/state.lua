-- One lock: the sorted set KEYS[1]. All scores are 0, so it is a sorted list of
-- strings, searched by prefix. No operation reads more than a few of them,
-- however many holders and waiters there are.
--
--   #1 counter                       the last token or ticket
--   e deadline id                    what expires next
--   h permits token id               holders, the strictest first
--   i id kind deadline number permits ask text
--   q ticket id sidecar permits      waiters, in order
--   s sidecar id                     waiters, by sidecar
--
-- The "i" members are the records, and the others index them. By kind:
--
--   H  a holder:    number is its token; text is the one sidecar that has granted
--                   and renewed it, or NOBODY, and then its owner
--   B  a block:     a holder that was written back after a restart
--   W  a waiter:    number is its ticket, text its sidecar; no deadline
--   S  a sidecar:   its waiters keep their places until the deadline
--   T  a tombstone: this ask and earlier ones under the id are over
local RECORD = '>c1c16c1I7I7I2I7'
local NOBODY = '----------------'
local LINGER = 30000000 -- for a free lock's key, and for tombstones
local PRESENCE = 2500000 -- how long a sidecar's waiters outlive its last poll
local TOO_BIG = 9007199254740992 -- 2^53: Lua rounds from here on
local NO, YES, QUEUED, SUPERSEDED, QUEUE_FULL, REQUEUED = 0, 1, 2, 3, 4, 5

local key, sub, pack, unpack = KEYS[1], string.sub, struct.pack, struct.unpack

-- A free lock, or one with one holder, is read whole by this one call.
local small = redis.call('ZRANGE', key, '0', '4')
local header, hasTTL = small[1], small[1] ~= nil
if header and (#header ~= 9 or sub(header, 1, 2) ~= '#1') then error('FOREIGN') end
local soonest = small[2]
if #small == 5 then small = nil end

local function first(prefix)
  local size = #prefix
  if small then
    for i = 2, #small do
      if sub(small[i], 1, size) == prefix then return small[i] end
    end
    return nil
  end
  local member = redis.call('ZRANGEBYLEX', key, '[' .. prefix, '+', 'LIMIT', '0', '1')[1]
  if member and sub(member, 1, size) == prefix then return member end
end

local function find(id)
  local member = first('i' .. id)
  if not member then return nil end
  local _, _, kind, deadline, number, permits, ask, at = unpack(RECORD, member)
  if deadline >= TOO_BIG or number >= TOO_BIG then error('FOREIGN') end
  return {id = id, kind = kind, deadline = deadline, number = number, permits = permits, ask = ask, text = sub(member, at)}
end

local function isHolder(r) return r.kind == 'H' or r.kind == 'B' end

-- Returns a record's member, and the one or two that index it.
local function members(r)
  local record = pack(RECORD, 'i', r.id, r.kind, r.deadline, r.number, r.permits, r.ask) .. r.text
  if r.kind == 'W' then
    return record, pack('>c1I7c16c16I2', 'q', r.number, r.id, r.text, r.permits), 's' .. r.text .. r.id
  end
  local expiry = pack('>c1I7c16', 'e', r.deadline, r.id)
  return record, expiry, isHolder(r) and pack('>c1I2I7c16', 'h', r.permits, r.number, r.id) or expiry
end

local counter = header and unpack('>I7', header, 3) or 0
if counter >= TOO_BIG then error('FOREIGN') end

-- Tokens follow the clock, so they keep rising after the key is gone. The
-- header is replaced before it is removed: a key that is empty for a moment
-- can't be written again while its slot moves.
local function nextNumber(atLeast)
  local old = header
  counter = math.max(atLeast or now, counter + 1)
  header, small = pack('>c2I7', '#1', counter), nil
  redis.call('ZADD', key, '0', header)
  if old then redis.call('ZREM', key, old) end
  return counter
end

-- The key outlasts this time, and stays until the clock has passed its counter.
local function lingerMillis(time)
  return math.ceil((math.max(time, counter) - now + LINGER) / 1000)
end

local function add(r)
  if not header then nextNumber() end
  local a, b, c = members(r)
  redis.call('ZADD', key, '0', a, '0', b, '0', c)
  small = nil
  if r.kind == 'W' then return end
  redis.call('PEXPIRE', key, lingerMillis(r.kind == 'T' and now or r.deadline), hasTTL and 'GT' or 'NX')
  hasTTL = true
end

local function remove(r)
  local a, b, c = members(r)
  -- The loops below end only if each turn removes something.
  if redis.call('ZREM', key, a, b, c) < 2 then error('FOREIGN') end
  for i = small and #small or 0, 2, -1 do
    if small[i] == a or small[i] == b or small[i] == c then table.remove(small, i) end
  end
end

local function admits(permits)
  local strictest = first('h')
  if not strictest then return true end
  permits = math.min(permits, (unpack('>I2', strictest, 2)))
  return permits > 1 and (permits == UNLIMITED or redis.call('ZLEXCOUNT', key, '[h', '(i') < permits)
end

-- Whatever has expired goes before anything is decided.
while soonest and sub(soonest, 1, 1) == 'e' and unpack('>I7', soonest, 2) <= now do
  local expired = find(sub(soonest, 9)) or error('FOREIGN')
  remove(expired)
  while expired.kind == 'S' do
    local place = first('s' .. expired.id)
    if not place then break end
    remove(find(sub(place, 18)) or error('FOREIGN'))
  end
  soonest = first('e')
end
