-- Tells the key's waiters, if it has any, that there is room sooner than they were told.
-- They would only be late without it, so a refused PUBLISH fails nothing.
if redis.call('HDEL', key, WAITED) == 1 then redis.pcall('PUBLISH', channel, key) end
