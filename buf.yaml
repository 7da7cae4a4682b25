version: v2
modules:
  - path: proto
    lint:
      use: [STANDARD, COMMENTS]
    breaking:
      use: [FILE]
  # Third-party imports, which `make generate` prints from their Go packages.
  - path: .tools/proto
