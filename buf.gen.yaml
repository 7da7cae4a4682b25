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
  # tools/openapi then adds what the protos cannot say.
  - local: .tools/bin/protoc-gen-openapiv2
    out: gen/openapi
    strategy: all
    types:
      - runmesh.agent.v1
      - runmesh.approval.v1
      - runmesh.conversation.v1
      - runmesh.event.v1
      - runmesh.file.v1
      - runmesh.history.v1
      - runmesh.key.v1
      - runmesh.model.v1
      - runmesh.run.v1
      - runmesh.sandbox.v1
      - runmesh.secret.v1
      - runmesh.trigger.v1
      - runmesh.webhook.v1
      - runmesh.worker.v1
      - runmesh.workflow.v1
    opt:
      - allow_merge=true
      - merge_file_name=runmesh
      - openapi_naming_strategy=simple
      - simple_operation_ids=true
      - omit_enum_default_value=true
