policies:
  api:
    limits: # for a customer with no plan
      - {limit: 5, window: 1m}
      - {limit: 100, window: 1d}
    plans:
      pro:
        - {limit: 100, window: 1m}
        - {limit: 10000, window: 1d}
    overrides:
      - {key: "internal-*", unlimited: true}
    on_error: local # without Redis, each sidecar counts by itself
