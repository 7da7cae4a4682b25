# `runmesh register --build setup.yaml` runs this once. Workflows with `from: coding-agent` then start with its files.
name: coding-agent
description: Installs Claude Code. For Codex, the package is @openai/codex@0.177.3.

sandbox:
  network: {allow: [registry.npmjs.org]}

steps:
  - id: install
    run: |
      npm install --global --prefix /usr/local --no-audit --no-fund --no-update-notifier "$PACKAGE"
      rm -rf ~/.npm
    env: {PACKAGE: "@anthropic-ai/claude-code@2.1.358"}
