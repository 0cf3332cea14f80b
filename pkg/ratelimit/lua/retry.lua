-- Tells each denial when it will fit, and returns the replies. This follows the
-- write, because merging may have moved the charge that a denial waits for.
if excesses then
  local known, retry -- a flood asks the same thing again and again
  for i, excess in pairs(excesses) do
    if excess ~= known then
      -- It fits when the entry that holds the last unit of the excess leaves.
      local time, units, at, freed = 0, 0, 1, 0
      while freed < excess do
        if front > 0 and at > front * ENTRY_SIZE then entries, front = unfolded(entries, front * ENTRY_SIZE), 0 end
        time, units, at = unpack(ENTRY, entries, at)
        freed = freed + units
      end
      known, retry = excess, pack('>I7', time + window - now)
    end
    replies[i] = sub(replies[i], 1, -8) .. retry
  end
end
return replies and table.concat(replies) or reply
