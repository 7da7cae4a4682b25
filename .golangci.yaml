version: "2"

formatters:
  enable: [gci, gofumpt]
  settings:
    gci:
      sections: [standard, default, prefix(github.com/runmesh/runmesh)]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - gocyclo
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usetesting
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        text: wait on a signal
        path-except: _test\.go$
      - linters: [modernize]
        text: stringsbuilder
        path: _test\.go$
      - linters: [forbidigo]
        text: pure packages
        path-except: ^services/(scheduler/internal/(machine|workflow)|internal/(event|expr|fault|jsontext|pattern|redact))/
  settings:
    gocyclo:
      min-complexity: 20
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [require-error, float-compare, encoded-compare]
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.Sleep$
          msg: tests wait on a signal, because a sleep is either slow or flaky
        - pattern: ^(time\.(Now|Since|Until|After|AfterFunc|NewTimer|NewTicker|Tick)|timestamppb\.Now)$
          msg: pure packages are told the time, so that a run can be replayed
    depguard:
      rules:
        public:
          files: ["**/pkg/**", "**/gen/go/**", "**/examples/**", "!$test"]
          deny:
            - pkg: github.com/runmesh/runmesh/services
              desc: imports flow from services to services/internal to pkg to gen
        services:
          files: ["**/services/**", "!**/services/runmesh/**"]
          list-mode: lax
          allow:
            # The compiler keeps each of these to its own service.
            - github.com/runmesh/runmesh/services/api-gateway/internal
            - github.com/runmesh/runmesh/services/event-fanout/internal
            - github.com/runmesh/runmesh/services/internal
            - github.com/runmesh/runmesh/services/model-gateway/internal
            - github.com/runmesh/runmesh/services/sandbox-broker/internal
            - github.com/runmesh/runmesh/services/scheduler/internal
          deny:
            - pkg: github.com/runmesh/runmesh/services
              desc: services talk through gRPC and NATS, and only services/runmesh assembles them
        pure:
          files:
            - "**/services/internal/{event,expr,fault,pattern,redact}/*.go"
            - "**/services/scheduler/internal/{machine,workflow}/*.go"
            - "**/internal/{jsontext,scope}/*.go"
            - "!$test"
          deny:
            - {pkg: net, desc: pure packages use no network}
            - {pkg: google.golang.org/grpc, desc: pure packages use no network}
            - {pkg: github.com/nats-io, desc: pure packages use no network}
            - {pkg: os, desc: pure packages touch nothing outside themselves}
            - {pkg: math/rand, desc: "pure packages use no randomness, so that a run can be replayed"}
            - {pkg: crypto/rand, desc: "pure packages use no randomness, so that a run can be replayed"}
        guest:
          files: ["**/driver/*.go", "**/driver/native/guest/*.go", "!$test"]
          deny:
            - pkg: net
              desc: a sandbox's PID 1 starts in this package's init, and each package that is initialised before it costs time and memory
