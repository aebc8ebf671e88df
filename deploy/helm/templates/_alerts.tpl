{{/*
A file of default alerts, for Prometheus or Grafana. Takes a list of the chart's context and the file's path.
Each rule gets a link only if runbookUrl is absolute, since a pager cannot open any other.
*/}}
{{- define "validator.defaultAlerts" -}}
{{- $url := (first .).Values.runbookUrl -}}
{{- $text := (first .).Files.Get (last .) -}}
{{- if regexMatch "^(?i)https?://" $url -}}
  {{- $file := fromYaml $text -}}
  {{- range $file.groups }}{{ range .rules -}}
    {{- $_ := set .annotations "runbook_url" (printf "%s#%s" $url (.alert | default .title | lower)) -}}
  {{- end }}{{ end -}}
  {{- $text = toYaml $file -}}
{{- end -}}
{{- $text -}}
{{- end -}}
