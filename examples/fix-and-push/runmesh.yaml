models:
  providers:
    demo: {kind: script, file: script.yaml}

# These lead git.example.test to ./gitserver, which writes its certificate when it starts.
egress:
  allow_private: [127.0.0.1/32]
  connect_to: {"git.example.test:443": "127.0.0.1:8443"}
  ca_file: demo-out/ca.pem
