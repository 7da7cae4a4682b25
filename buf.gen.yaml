version: v2
inputs:
  - directory: proto
managed:
  enabled: true
  disable:
    - path: google
    - path: buf
  override:
    - file_option: go_package_prefix
      value: github.com/runmesh/runmesh/gen/go
plugins:
  - local: .tools/bin/protoc-gen-go
    out: gen/go
    opt: paths=source_relative
  - local: .tools/bin/protoc-gen-go-grpc
    out: gen/go
    opt: paths=source_relative
  - local: .tools/bin/protoc-gen-grpc-gateway
    out: gen/go
    opt: paths=source_relative
