# See docs/deploy.md. An install needs image, credentials, and either both tls secrets or insecure.

# What you built from deploy/docker/Dockerfile, with its tag or digest.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The chart makes up none of these, so no upgrade can change them.
credentials:
  # A Secret with the keys token, secret, nats-password or nats-url, and for metrics metrics-token.
  # It takes the place of the rest.
  existingSecret: ""
  token: ""
  secret: ""
  # For the chart's NATS. It goes into URLs, so it has only letters, digits, - and _.
  natsPassword: ""
  # For an outside NATS: tls://USER:PASSWORD@HOST:4222, with commas between several.
  natsURL: ""
  # The bearer token that scrapers send.
  metricsToken: ""

# Allows plain text on the api-gateway's ports, for metrics and to NATS, wherever no certificate is given.
insecure: false

tls:
  # A Secret with tls.crt and tls.key, for the api-gateway's ports and for every service's metrics.
  secretName: ""

metrics:
  # Gives each service's pods the port 9464, named metrics. It needs credentials.metricsToken and networkPolicy.scrapers.
  enabled: false

# runmesh.yaml, without tls and telemetry.metrics. A change restarts the services.
config:
  drain_timeout: 20s
# Keep it 10 s or more above drain_timeout.
terminationGracePeriodSeconds: 40

# Each service also takes env, envFrom, volumes, volumeMounts, podAnnotations, nodeSelector, tolerations,
# affinity and priorityClassName. Providers' keys go in the model-gateway's env or envFrom.
services:
  api-gateway:
    replicas: 2
    resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 1Gi}}
  scheduler:
    replicas: 2
    resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 2Gi}}
  sandbox-broker:
    # Its sandboxes count against these resources.
    replicas: 2
    resources: {requests: {cpu: "1", memory: 2Gi}, limits: {memory: 8Gi}}
  model-gateway:
    replicas: 2
    resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 1Gi}}
  event-fanout:
    replicas: 2
    resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 1Gi}}

sandboxes:
  # userns:     native sandboxes, in a pod with a user namespace (Kubernetes 1.33). No memory, pids or cpus limits.
  # privileged: native sandboxes with limits. The container is privileged, and the broker in it has no capability.
  # none:       no native sandboxes, for a mesh that uses hosted ones.
  mode: userns
  # Each broker's volume: ext4, XFS or Btrfs, and not NFS.
  storage: {size: 50Gi, className: ""}

# The Service through which clients reach the api-gateways.
service:
  type: ClusterIP
  annotations: {}

# preferred or required: that the replicas of a service, and the NATS servers, are on different nodes.
antiAffinity: preferred
podDisruptionBudgets: true

networkPolicy:
  enabled: true
  # The peers that may reach the api-gateway. With none, all may.
  clients: []
  # The peers that may reach NATS as subscribers. With none, only the services may.
  subscribers: []
  # The peers that may reach the services' metrics.
  scrapers: []

clusterDomain: cluster.local

# It also takes podAnnotations, nodeSelector, tolerations, affinity and priorityClassName.
nats:
  # With false, the services use credentials.natsURL.
  enabled: true
  image: nats:2.15.4-alpine
  replicas: 3
  resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 4Gi}}
  storage: {size: 50Gi, className: ""}
  tls:
    # A Secret with ca.crt. For the chart's NATS it also has tls.crt and tls.key, for server and client
    # use, with the name *.RELEASE-nats.NAMESPACE.svc.cluster.local. The services are given only ca.crt.
    secretName: ""
  # A Secret whose key users.conf has `users: [...]`, with one user for each subscriber.
  subscribersSecret: ""
  # These three are for an outside NATS: its monitoring URL, a Secret with tls.crt and tls.key to show it,
  # and a Secret with nats.creds.
  monitor: ""
  clientCertSecret: ""
  credsSecret: ""
