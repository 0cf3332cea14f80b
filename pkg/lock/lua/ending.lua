-- Each sidecar that grants or renews a long lease remembers it: see block.lua.
local function outlastsGrace(holder) return GRACE > 0 and holder.deadline - now > GRACE end

-- Tells them to forget it. If this is refused, a restart brings it back until its deadline.
local function announceEnd(id, ask)
  redis.pcall('PUBLISH', END_CHANNEL, id .. pack('>I7', ask) .. key)
end
