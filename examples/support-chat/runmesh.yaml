models:
  providers:
    demo: {kind: script, file: script.yaml}
