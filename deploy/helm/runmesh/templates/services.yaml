{{- $mesh := include "runmesh.mesh" . | fromYaml }}
{{- $nats := .Values.nats }}
{{- $metrics := .Values.metrics.enabled }}
{{- range $name, $service := $mesh }}
{{- $own := index $.Values.services $name }}
{{- $part := dict "root" $ "name" $name "own" $own }}
{{- $gateway := eq $name "api-gateway" }}
{{- $broker := eq $name "sandbox-broker" }}
{{- $mode := ternary $.Values.sandboxes.mode "none" $broker }}
{{- /* The Secrets that it mounts, each at /etc/runmesh-KEY. */}}
{{- $secrets := ternary (dict) (dict "nats-ca" $nats.tls.secretName "nats-cert" $nats.clientCertSecret "nats-creds" $nats.credsSecret) $gateway }}
{{- if or $gateway $metrics }}
{{- $_ := set $secrets "tls" $.Values.tls.secretName }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "runmesh.metadata" $part | nindent 2 }}
  {{- if $gateway }}
  annotations: {{ toJson $.Values.service.annotations }}
  {{- end }}
spec:
  {{- if $gateway }}
  type: {{ $.Values.service.type }}
  {{- else }}
  # Callers must reach each replica itself, and they probe it themselves.
  clusterIP: None
  publishNotReadyAddresses: true
  {{- end }}
  selector:
    {{- include "runmesh.selector" $part | nindent 4 }}
  ports:
    {{- if $gateway }}
    - {name: api-http, port: 7770, targetPort: http}
    - {name: api-grpc, port: {{ $service.port }}, targetPort: grpc}
    {{- else }}
    - {name: tls, port: {{ $service.port }}, targetPort: grpc}
    {{- end }}
---
apiVersion: apps/v1
kind: {{ ternary "StatefulSet" "Deployment" $broker }}
metadata:
  {{- include "runmesh.metadata" $part | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  # A service listens before it has reached NATS, so an open port alone does not let a rollout go on.
  minReadySeconds: 10
  {{- if $broker }}
  serviceName: {{ include "runmesh.name" $part }}
  podManagementPolicy: Parallel
  {{- include "runmesh.claim" $.Values.sandboxes.storage | nindent 2 }}
  {{- else if eq $.Values.antiAffinity "required" }}
  # There may be no node for one more.
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  {{- end }}
  selector:
    matchLabels:
      {{- include "runmesh.selector" $part | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "runmesh.selector" $part | nindent 8 }}
      annotations:
        checksum/config: {{ include (print $.Template.BasePath "/config.yaml") $ | sha256sum | quote }}
        {{- with $own.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "runmesh.pod" $part | nindent 6 }}
      {{- if eq $mode "userns" }}
      hostUsers: false
      {{- end }}
      containers:
        - name: {{ $name }}
          image: {{ quote $.Values.image }}
          imagePullPolicy: {{ $.Values.imagePullPolicy }}
          command: [{{ if eq $mode "privileged" }}with-cgroup, {{ end }}runmesh]
          args:
            - serve
            - {{ $name }}
            - --data=/var/lib/runmesh
            - --config=/etc/runmesh/runmesh.yaml
            - --grpc=:{{ $service.port }}
            {{- if $gateway }}
            - --http=:7770
            {{- end }}
            {{- range $service.calls }}
            - --{{ . }}={{ include "runmesh.host" (dict "root" $ "name" .) }}.:{{ (index $mesh .).port }}
            {{- end }}
            {{- if $.Values.insecure }}
            - --insecure
            {{- end }}
            {{- if get $secrets "nats-ca" }}
            - --nats-ca=/etc/runmesh-nats-ca/ca.crt
            {{- end }}
            {{- if get $secrets "nats-cert" }}
            - --nats-cert=/etc/runmesh-nats-cert/tls.crt
            - --nats-key=/etc/runmesh-nats-cert/tls.key
            {{- end }}
            {{- if get $secrets "nats-creds" }}
            - --nats-creds=/etc/runmesh-nats-creds/nats.creds
            {{- end }}
            {{- if and (eq $name "scheduler") $nats.enabled }}
            - --nats-monitor=http://{{ include "runmesh.host" (dict "root" $ "name" "nats") }}:8222
            {{- else if and (eq $name "scheduler") $nats.monitor }}
            - {{ print "--nats-monitor=" $nats.monitor | quote }}
            {{- end }}
          env:
            {{- include "runmesh.credential" (dict "root" $ "variable" "RUNMESH_TOKEN" "key" "token") | nindent 12 }}
            {{- include "runmesh.credential" (dict "root" $ "variable" "RUNMESH_SECRET" "key" "secret") | nindent 12 }}
            {{- if $metrics }}
            {{- include "runmesh.credential" (dict "root" $ "variable" "RUNMESH_METRICS_TOKEN" "key" "metrics-token") | nindent 12 }}
            {{- end }}
            {{- if and (not $gateway) $nats.enabled }}
            {{- include "runmesh.credential" (dict "root" $ "variable" "NATS_PASSWORD" "key" "nats-password") | nindent 12 }}
            - name: RUNMESH_NATS
              value: {{ include "runmesh.natsURLs" (dict "root" $ "user" "runmesh" "port" 4222) | quote }}
            {{- else if not $gateway }}
            {{- include "runmesh.credential" (dict "root" $ "variable" "RUNMESH_NATS" "key" "nats-url") | nindent 12 }}
            {{- end }}
            {{- with $own.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with $own.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - {name: grpc, containerPort: {{ $service.port }}}
            {{- if $gateway }}
            - {name: http, containerPort: 7770}
            {{- end }}
            {{- if $metrics }}
            - {name: metrics, containerPort: {{ include "runmesh.metricsPort" $ }}}
            {{- end }}
          {{- $probe := "tcpSocket: {port: grpc}" }}
          {{- if $gateway }}
          {{- /* Not /readyz: with one service away it fails on every gateway, and the rest of the API would go too. */}}
          {{- $probe = printf "httpGet: {path: /healthz, port: http, scheme: %s}" (ternary "HTTP" "HTTPS" (empty $.Values.tls.secretName)) }}
          # It goes on serving until the Service has stopped sending to it.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          {{- end }}
          readinessProbe: { {{- $probe }}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: { {{- $probe }}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 9}
          resources: {{ toJson $own.resources }}
          securityContext:
            {{- if eq $mode "privileged" }}
            # with-cgroup gives up root and every capability before the broker starts.
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
            {{- else }}
            {{- include "runmesh.restricted" . | nindent 12 }}
            {{- if eq $mode "userns" }}
            # The defaults forbid, in this order, user namespaces, mounts in them, and a new /proc.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            procMount: Unmasked
            {{- else }}
            seccompProfile: {type: RuntimeDefault}
            {{- end }}
            {{- end }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/runmesh}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/runmesh, readOnly: true}
            {{- range $key, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $key }}, mountPath: /etc/runmesh-{{ $key }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- with $own.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- if not $broker }}
        - {name: data, emptyDir: {}}
        {{- end }}
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: {{ $.Release.Name }}-config}}
        {{- range $key, $secret := $secrets }}
        {{- if $secret }}
        - name: {{ $key }}
          secret:
            secretName: {{ quote $secret }}
            {{- if eq $key "nats-ca" }}
            items: [{key: ca.crt, path: ca.crt}]
            {{- end }}
        {{- end }}
        {{- end }}
        {{- with $own.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
