apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "runmesh.metadata" (dict "root" . "name" "config") | nindent 2 }}
data:
  runmesh.yaml: |
    {{- include "runmesh.config" . | nindent 4 }}
{{- with .Values.credentials }}
{{- if not .existingSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "runmesh.metadata" (dict "root" $ "name" "credentials") | nindent 2 }}
  # The volumes outlast an uninstall, and their stored secrets are of no use without this.
  annotations: {helm.sh/resource-policy: keep}
data:
  token: {{ required "set credentials.token, or credentials.existingSecret" .token | b64enc | quote }}
  secret: {{ required "set credentials.secret, or credentials.existingSecret" .secret | b64enc | quote }}
  {{- if $.Values.metrics.enabled }}
  metrics-token: {{ required "set credentials.metricsToken, or credentials.existingSecret" .metricsToken | b64enc | quote }}
  {{- end }}
  {{- if $.Values.nats.enabled }}
  nats-password: {{ required "set credentials.natsPassword, or credentials.existingSecret" .natsPassword | b64enc | quote }}
  {{- else }}
  nats-url: {{ required "set credentials.natsURL, or credentials.existingSecret" .natsURL | b64enc | quote }}
  {{- end }}
{{- end }}
{{- end }}
