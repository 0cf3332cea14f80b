-- A script travels like any other call, to whichever server is the primary now.
return redis.call('INFO', 'server')
