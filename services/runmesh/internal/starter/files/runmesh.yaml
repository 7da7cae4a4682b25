# runmesh loads this file from the current folder, or from beside the workflow that it runs.
models:
  # anthropic/…, openai/…, gemini/… and ollama/… need no entry here: they use their usual variables.
  providers:
    scripted: {kind: script, file: script.yaml}

# Commands run in the native sandbox, which needs Linux with user namespaces. Where
# `runmesh doctor` says that it cannot work, this line runs them on this machine itself, with no
# isolation. Use it only with workflows and models that you trust.
# sandboxes: {default: local, allow_local: true}
