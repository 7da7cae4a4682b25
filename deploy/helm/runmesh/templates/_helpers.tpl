{{/* A template that is about one part takes a dict with root, and with name: a service's, or nats. */}}

{{/* Each service's gRPC port, and the services that it calls. */}}
{{- define "runmesh.mesh" -}}
api-gateway: {port: 7771, calls: [scheduler, sandbox-broker, model-gateway, event-fanout]}
scheduler: {port: 7773, calls: [sandbox-broker, model-gateway]}
sandbox-broker: {port: 7774, calls: [model-gateway]}
model-gateway: {port: 7775, calls: []}
event-fanout: {port: 7776, calls: [sandbox-broker]}
{{- end }}

{{- define "runmesh.metricsPort" }}9464{{ end }}

{{- define "runmesh.name" -}}
{{ .root.Release.Name }}-{{ .name }}
{{- end }}

{{- define "runmesh.host" -}}
{{ include "runmesh.name" . }}.{{ .root.Release.Namespace }}.svc.{{ .root.Values.clusterDomain }}
{{- end }}

{{- define "runmesh.selector" -}}
app.kubernetes.io/name: runmesh
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{- define "runmesh.metadata" -}}
name: {{ include "runmesh.name" . }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "runmesh.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{/* A variable from the credentials. It takes root, variable and key. */}}
{{- define "runmesh.credential" -}}
- name: {{ .variable }}
  valueFrom:
    secretKeyRef:
      name: {{ .root.Values.credentials.existingSecret | default (print .root.Release.Name "-credentials") | quote }}
      key: {{ .key }}
{{- end }}

{{/* The URLs of the chart's NATS servers, with commas between. It takes root, user and port. */}}
{{- define "runmesh.natsURLs" -}}
{{- $nats := dict "root" .root "name" "nats" }}
{{- range $i := until (int .root.Values.nats.replicas) }}
{{- if $i }},{{ end }}nats://{{ $.user }}:$(NATS_PASSWORD)@{{ include "runmesh.name" $nats }}-{{ $i }}.{{ include "runmesh.host" $nats }}:{{ $.port }}
{{- end }}
{{- end }}

{{- define "runmesh.config" -}}
{{- $config := deepCopy (.Values.config | default dict) }}
{{- if .Values.tls.secretName }}
{{- $_ := set $config "tls" (dict "cert_file" "/etc/runmesh-tls/tls.crt" "key_file" "/etc/runmesh-tls/tls.key") }}
{{- end }}
{{- if .Values.metrics.enabled }}
{{- $metrics := dict "address" (print ":" (include "runmesh.metricsPort" .)) "token_env" "RUNMESH_METRICS_TOKEN" }}
{{- $_ := set $config "telemetry" (set ($config.telemetry | default dict) "metrics" $metrics) }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* What every pod has. It also takes own, the part's values. */}}
{{- define "runmesh.pod" -}}
automountServiceAccountToken: false
# Links would add variables whose names start with RUNMESH_.
enableServiceLinks: false
terminationGracePeriodSeconds: {{ .root.Values.terminationGracePeriodSeconds }}
securityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  # Or else each start would change the mode of every file in every sandbox.
  fsGroupChangePolicy: OnRootMismatch
{{- with .root.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with pick .own "nodeSelector" "tolerations" "priorityClassName" }}
{{ toYaml . }}
{{- end }}
{{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (include "runmesh.selector" . | fromYaml)) }}
{{- $apart := dict "preferredDuringSchedulingIgnoredDuringExecution" (list (dict "weight" 100 "podAffinityTerm" $term)) }}
{{- if eq .root.Values.antiAffinity "required" }}
{{- $apart = dict "requiredDuringSchedulingIgnoredDuringExecution" (list $term) }}
{{- end }}
affinity:
  {{- merge (deepCopy (.own.affinity | default dict)) (dict "podAntiAffinity" $apart) | toYaml | nindent 2 }}
{{- end }}

{{- define "runmesh.restricted" -}}
runAsNonRoot: true
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* It takes a storage. */}}
{{- define "runmesh.claim" -}}
volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: {{ .size | quote }}}}
      {{- with .className }}
      storageClassName: {{ quote . }}
      {{- end }}
{{- end }}
