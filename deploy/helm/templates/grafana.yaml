{{- range $file, $option := dict "dashboard.json" .Values.grafanaDashboard "alerts.yaml" .Values.grafanaAlerts }}
{{- if $option.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "validator.fullname" $ }}-{{ trimSuffix (ext $file) $file }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "validator.labels" $ | nindent 4 }}
    {{- with $option.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  {{ include "validator.fullname" $ }}-{{ $file }}: |
    {{- $path := print "files/grafana-" $file }}
    {{- $default := $.Files.Get $path }}
    {{- if eq $file "alerts.yaml" }}{{ $default = include "validator.defaultAlerts" (list $ $path) }}{{ end }}
    {{- $option.content | default $default | trim | nindent 4 }}
{{- end }}
{{- end }}
