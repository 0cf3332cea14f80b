# Read by `make generate`, which builds the plugins first.
version: v2
plugins:
  - local: .cache/bin/protoc-gen-go
    out: api
    opt: paths=source_relative
  - local: .cache/bin/protoc-gen-go-grpc
    out: api
    opt: paths=source_relative
  - local: .cache/bin/protoc-gen-go-vtproto
    out: api
    opt: paths=source_relative,features=marshal+unmarshal+size
