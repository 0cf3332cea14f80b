-- Runs the function script on each key by itself, so that a failure is that key's alone.
local replies, one = {}, {}
for i = 1, #KEYS do
  one[1] = KEYS[i]
  local ok, reply = pcall(script, one)
  replies[i] = ok and reply or type(reply) == 'table' and reply or {err = reply}
end
return replies
