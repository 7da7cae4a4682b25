{{- define "runmesh.natsFiles" -}}
{{- $files := `cert_file: "/etc/nats-tls/tls.crt", key_file: "/etc/nats-tls/tls.key"` -}}
nats.conf: |
  server_name: $SERVER_NAME
  port: 4222
  http_port: 8222
  jetstream { store_dir: /data, sync_interval: always }
  {{- if .Values.nats.tls.secretName }}
  tls { {{ $files }} }
  {{- end }}
  cluster {
    name: runmesh
    port: 6222
    authorization { user: route, password: $QUOTED_PASSWORD }
    routes: $ROUTES
    ping_interval: 2s
    no_advertise: true
    {{- if .Values.nats.tls.secretName }}
    tls { {{ $files }}, ca_file: "/etc/nats-tls/ca.crt" }
    {{- end }}
  }
  include "accounts.conf"
accounts.conf: |
  {{- .Files.Get "files/accounts.conf" | trim | nindent 2 }}
no-users.conf: |
  users: []
{{- end }}

{{- with .Values.nats }}
{{- if .enabled }}
{{- $part := dict "root" $ "name" "nats" "own" . }}
{{- $name := include "runmesh.name" $part }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "runmesh.metadata" $part | nindent 2 }}
data:
  {{- include "runmesh.natsFiles" $ | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "runmesh.metadata" $part | nindent 2 }}
spec:
  clusterIP: None
  # No server is ready until it has found the others.
  publishNotReadyAddresses: true
  selector:
    {{- include "runmesh.selector" $part | nindent 4 }}
  ports:
    - {name: client, port: 4222}
    - {name: route, port: 6222}
    - {name: monitor, port: 8222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "runmesh.metadata" $part | nindent 2 }}
spec:
  replicas: {{ .replicas }}
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  {{- include "runmesh.claim" .storage | nindent 2 }}
  selector:
    matchLabels:
      {{- include "runmesh.selector" $part | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "runmesh.selector" $part | nindent 8 }}
      annotations:
        checksum/config: {{ print (include "runmesh.natsFiles" $) $.Values.credentials.natsPassword | sha256sum | quote }}
        {{- with .podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "runmesh.pod" $part | nindent 6 }}
      containers:
        - name: nats
          image: {{ quote .image }}
          command: [nats-server, --config, /etc/nats/nats.conf]
          env:
            {{- include "runmesh.credential" (dict "root" $ "variable" "NATS_PASSWORD" "key" "nats-password") | nindent 12 }}
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            # NATS reads a variable as config text, where a bare word could pass for a number.
            - {name: SERVER_NAME, value: '"$(POD)"'}
            - {name: QUOTED_PASSWORD, value: '"$(NATS_PASSWORD)"'}
            - name: ROUTES
              value: {{ include "runmesh.natsURLs" (dict "root" $ "user" "route" "port" 6222) | splitList "," | toJson | quote }}
          ports:
            - {name: client, containerPort: 4222}
            - {name: route, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # The first passes once every stream has caught up, so a rollout never leaves a minority.
          startupProbe: {httpGet: {path: /healthz, port: monitor}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 360}
          readinessProbe: {httpGet: {path: "/healthz?js-server-only=true", port: monitor}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}, timeoutSeconds: 5, failureThreshold: 9}
          resources: {{ toJson .resources }}
          securityContext:
            {{- include "runmesh.restricted" . | nindent 12 }}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/nats, readOnly: true}
            {{- if .tls.secretName }}
            - {name: tls, mountPath: /etc/nats-tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          projected:
            sources:
              - configMap:
                  name: {{ $name }}
                  items: [{key: nats.conf, path: nats.conf}, {key: accounts.conf, path: accounts.conf}]
              {{- if .subscribersSecret }}
              - secret:
                  name: {{ quote .subscribersSecret }}
                  items: [{key: users.conf, path: subscribers/users.conf}]
              {{- else }}
              - configMap:
                  name: {{ $name }}
                  items: [{key: no-users.conf, path: subscribers/users.conf}]
              {{- end }}
        {{- with .tls.secretName }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
{{- end }}
{{- end }}
