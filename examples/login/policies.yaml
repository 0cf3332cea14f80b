policies:
  login-account: # many guesses at one account
    limits: [{limit: 5, window: 5m}]
    block_for: 15m
  login-address: # a few guesses at each of many accounts
    limits: [{limit: 20, window: 1h}]
    block_for: 1h
