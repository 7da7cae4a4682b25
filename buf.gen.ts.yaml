version: v2
inputs:
  - directory: proto
    exclude_paths: [proto/runmesh/private]
plugins:
  - local: sdk/typescript/node_modules/.bin/protoc-gen-es
    out: gen/ts
    strategy: all
    # Options that only the server reads. Without them the stubs import nothing but their runtime.
    exclude_types: [buf.validate, google.api]
    opt: [target=ts, import_extension=js]
