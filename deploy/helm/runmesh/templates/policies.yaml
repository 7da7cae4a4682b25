{{- define "runmesh.peer" -}}
- podSelector: {matchLabels: {{ include "runmesh.selector" . | fromYaml | toJson }}}
{{- end }}

{{- $mesh := include "runmesh.mesh" . | fromYaml }}
{{- $parts := keys $mesh | sortAlpha }}
{{- if .Values.nats.enabled }}
{{- $parts = append $parts "nats" }}
{{- end }}
{{- range $name := $parts }}
{{- $part := dict "root" $ "name" $name }}
{{- if $.Values.podDisruptionBudgets }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "runmesh.metadata" $part | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "runmesh.selector" $part | nindent 6 }}
{{- end }}
{{- if $.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "runmesh.metadata" $part | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "runmesh.selector" $part | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if eq $name "api-gateway" }}
    - ports: [{port: 7770}, {port: 7771}]
      {{- with $.Values.networkPolicy.clients }}
      from: {{ toJson . }}
      {{- end }}
    {{- else if eq $name "nats" }}
    - ports: [{port: 4222}]
      from:
        {{- range $caller, $_ := omit $mesh "api-gateway" }}
        {{- include "runmesh.peer" (dict "root" $ "name" $caller) | nindent 8 }}
        {{- end }}
        {{- with $.Values.networkPolicy.subscribers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    - ports: [{port: 6222}]
      from:
        {{- include "runmesh.peer" $part | nindent 8 }}
    - ports: [{port: 8222}]
      from:
        {{- include "runmesh.peer" (dict "root" $ "name" "scheduler") | nindent 8 }}
    {{- else }}
    - ports: [{port: {{ (index $mesh $name).port }}}]
      from:
        {{- range $caller, $service := $mesh }}
        {{- if has $name $service.calls }}
        {{- include "runmesh.peer" (dict "root" $ "name" $caller) | nindent 8 }}
        {{- end }}
        {{- end }}
    {{- end }}
    {{- if and $.Values.metrics.enabled (ne $name "nats") }}
    - ports: [{port: {{ include "runmesh.metricsPort" $ }}}]
      from: {{ toJson $.Values.networkPolicy.scrapers }}
    {{- end }}
{{- end }}
{{- end }}
