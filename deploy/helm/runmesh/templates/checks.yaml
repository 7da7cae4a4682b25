{{- $_ := required "set image to what you built from deploy/docker/Dockerfile" .Values.image }}
{{- if gt (len .Release.Name) 37 }}
{{- fail "the release's name has over 37 characters, which is too long for its StatefulSets" }}
{{- end }}
{{- if not (or .Values.insecure .Values.tls.secretName) }}
{{- fail "set tls.secretName, or insecure=true to allow plain text on the api-gateway's ports" }}
{{- end }}
{{- if ((.Values.config).telemetry).metrics }}
{{- fail "set metrics.enabled=true in place of config.telemetry.metrics, so that the pods get its port, token and certificate" }}
{{- end }}
{{- if and .Values.metrics.enabled .Values.networkPolicy.enabled (not .Values.networkPolicy.scrapers) }}
{{- fail "set networkPolicy.scrapers to the peers that may read the metrics, or nothing could" }}
{{- end }}
{{- with .Values.nats }}
{{- if and .enabled (not (or $.Values.insecure .tls.secretName)) }}
{{- fail "set nats.tls.secretName, or insecure=true to allow plain text to NATS" }}
{{- end }}
{{- if and .enabled (or .monitor .clientCertSecret .credsSecret $.Values.credentials.natsURL) }}
{{- fail "credentials.natsURL, nats.monitor, nats.clientCertSecret and nats.credsSecret are for an outside NATS; set nats.enabled=false" }}
{{- end }}
{{- end }}
{{- if and (eq .Values.sandboxes.mode "userns") (semverCompare "<1.33.0-0" .Capabilities.KubeVersion.Version) }}
{{- fail "sandboxes.mode=userns needs Kubernetes 1.33 or later; choose privileged or none" }}
{{- end }}
