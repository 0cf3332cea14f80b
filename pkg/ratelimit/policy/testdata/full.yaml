policies:
  api:
    limits:
      - {limit: 10, window: 1s}
      - {limit: 1000, window: 1h}
    plans:
      pro: [{limit: 50, window: 1s}, {limit: 20000, window: 1h}]
    overrides:
      - {key: tenant-7, limits: [{limit: 100, window: 1s}]}
      - {key: "internal-*", unlimited: true}
    on_error: local
    shadow: true
  login:
    limits: [{limit: 5, window: 1m}]
    block_for: 15m
    namespace: shared
