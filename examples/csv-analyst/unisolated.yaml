# For a machine where the native sandbox cannot work. Commands run on the machine itself, so use
# this only with the scripted model, whose code you can read in script.yaml.
models:
  providers:
    demo: {kind: script, file: script.yaml}
sandboxes: {default: local, allow_local: true}
