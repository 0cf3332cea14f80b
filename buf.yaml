version: v2
modules:
  - path: api
