-- Every script's reply: an outcome, a number, a span in µs, a waiter of the
-- calling sidecar to wake, and then up to this many holders.
local function reply(outcome, number, span, wake, holders)
  local head = pack('>I1I7I7c16', outcome, number, span, wake)
  if not holders then return head end
  local parts = {head}
  for _, member in ipairs(redis.call('ZRANGEBYLEX', key, '[h', '(i', 'LIMIT', '0', holders)) do
    local r = find(sub(member, 11)) or error('FOREIGN')
    parts[#parts + 1] = pack('>I7I7I2', r.number, r.deadline - now, #r.text) .. r.text
  end
  return table.concat(parts)
end
