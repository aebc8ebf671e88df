{{- $rule := .Values.prometheusRule -}}
{{- if $rule.enabled -}}
{{- $groups := ($rule.content | default (include "validator.defaultAlerts" (list . "files/prometheus-alerts.yaml")) | fromYaml).groups -}}
{{- if not $groups }}{{ fail "prometheusRule.content has no groups. Give it the output of `validator export alerts`." }}{{ end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "validator.metadata" . | nindent 2 }}
    {{- with $rule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
