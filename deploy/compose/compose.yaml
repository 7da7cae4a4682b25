# Three NATS servers and two of each service, on one machine. See docs/deploy.md.
name: runmesh

x-nats-environment: &nats-environment
  # NATS reads a variable as config text, where a bare password could pass for a number.
  QUOTED_PASSWORD: '"${NATS_PASSWORD:?set it to the output of openssl rand -hex 32}"'
  ROUTES: '["nats://route:${NATS_PASSWORD}@nats-1:6222", "nats://route:${NATS_PASSWORD}@nats-2:6222", "nats://route:${NATS_PASSWORD}@nats-3:6222"]'

x-credentials: &credentials
  RUNMESH_TOKEN: ${RUNMESH_TOKEN:?set it to the output of openssl rand -hex 32}
  RUNMESH_SECRET: ${RUNMESH_SECRET:?set it to the output of openssl rand -hex 32, and keep it}

x-environment: &environment
  <<: *credentials
  RUNMESH_NATS: nats://runmesh:${NATS_PASSWORD}@nats-1:4222,nats://runmesh:${NATS_PASSWORD}@nats-2:4222,nats://runmesh:${NATS_PASSWORD}@nats-3:4222

x-container: &container
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s

x-nats: &nats
  <<: *container
  image: ${NATS_IMAGE:-nats:2.15.4-alpine}
  entrypoint: [nats-server, --config, /etc/nats/nats.conf]
  configs:
    - {source: nats, target: /etc/nats/nats.conf}
    - {source: accounts, target: /etc/nats/accounts.conf}
    - {source: subscribers, target: /etc/nats/subscribers/users.conf}
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz?js-server-only=true"]
    interval: 5s
    start_period: 1m

# The image gives each container a volume of its own for its data folder.
x-service: &service
  <<: *container
  image: ${RUNMESH_IMAGE:-runmesh}
  environment: *environment
  configs: [{source: runmesh, target: /etc/runmesh/runmesh.yaml}]
  tmpfs: [/tmp]
  depends_on:
    nats-1: {condition: service_healthy}
    nats-2: {condition: service_healthy}
    nats-3: {condition: service_healthy}

x-api-gateway: &api-gateway
  <<: *service
  command: serve api-gateway --insecure --http :7770 --grpc :7771 --scheduler scheduler:7773
    --sandbox-broker sandbox-broker:7774 --model-gateway model-gateway:7775 --event-fanout event-fanout:7776
  environment: *credentials
  healthcheck:
    # The second try is for a config with tls.
    test: curl -fs http://127.0.0.1:7770/readyz || curl -fsk https://127.0.0.1:7770/readyz
    interval: 5s
    start_period: 90s

# It has no init and no healthcheck: on cgroups v2, limits need a cgroup with no process but the broker's.
x-sandbox-broker: &sandbox-broker
  <<: *service
  command: serve sandbox-broker --insecure --grpc :7774 --model-gateway model-gateway:7775
  # Docker's defaults forbid, in this order, user namespaces, mounts in them, and a new /proc.
  security_opt: ["no-new-privileges:true", seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
  # Only with-cgroup has these, and it drops them before the broker starts. If no workflow sets
  # sandbox.memory, pids or cpus, remove the three lines.
  entrypoint: [with-cgroup, runmesh]
  user: "0:0"
  cap_add: [SYS_ADMIN, CHOWN, SETUID, SETGID, SETPCAP]
  networks: {default: {aliases: [sandbox-broker]}}

services:
  nats-1:
    <<: *nats
    environment: {<<: *nats-environment, SERVER_NAME: nats-1}
    volumes: ["nats-1:/data"]
  nats-2:
    <<: *nats
    environment: {<<: *nats-environment, SERVER_NAME: nats-2}
    volumes: ["nats-2:/data"]
  nats-3:
    <<: *nats
    environment: {<<: *nats-environment, SERVER_NAME: nats-3}
    volumes: ["nats-3:/data"]

  api-gateway-1:
    <<: *api-gateway
    ports: ["127.0.0.1:7770:7770", "127.0.0.1:7771:7771"]
  api-gateway-2:
    <<: *api-gateway
    ports: ["127.0.0.1:7780:7770", "127.0.0.1:7781:7771"]

  scheduler:
    <<: *service
    command: serve scheduler --insecure --grpc :7773 --nats-monitor http://nats-1:8222
      --sandbox-broker sandbox-broker:7774 --model-gateway model-gateway:7775
    deploy: {replicas: 2}

  sandbox-broker-1:
    <<: *sandbox-broker
    volumes: ["sandbox-broker-1:/var/lib/runmesh"]
  sandbox-broker-2:
    <<: *sandbox-broker
    volumes: ["sandbox-broker-2:/var/lib/runmesh"]

  model-gateway:
    <<: *service
    command: serve model-gateway --insecure --grpc :7775
    environment:
      <<: *environment
      # Passed on if they are set. Add each api_key_env of the config.
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
      GEMINI_API_KEY:
    deploy: {replicas: 2}

  event-fanout:
    <<: *service
    command: serve event-fanout --insecure --grpc :7776 --sandbox-broker sandbox-broker:7774
    deploy: {replicas: 2}

configs:
  runmesh: {file: "${RUNMESH_CONFIG_FILE:-runmesh.yaml}"}
  nats: {file: nats.conf}
  accounts: {file: ../helm/runmesh/files/accounts.conf}
  subscribers: {file: "${NATS_SUBSCRIBERS_FILE:-subscribers/users.conf}"}

volumes:
  nats-1:
  nats-2:
  nats-3:
  sandbox-broker-1:
  sandbox-broker-2:
