-- Redis's clock is the only one that all sidecars share.
local now = redis.call('TIME')
now = now[1] * 1000000 + now[2]
