policies:
  model-tokens: # a little under the provider's own limit
    limits: [{limit: 1000, window: 1m}]
