{{/* JSON: the schedule of the newest version of each contract in contracts.files, or "" if it has none. */}}
{{- define "validator.schedules" -}}
{{- $versions := dict -}}
{{- $schedules := dict -}}
{{- range $file, $text := .Values.contracts.files -}}
  {{- $contract := fromYaml $text -}}
  {{- $name := $contract.name | default $contract.dataset -}}
  {{- /* From the text where it can be found there, since YAML reads 1.10 as 1.1. */ -}}
  {{- $line := regexFind `(?m)^\x{FEFF}?version:[ "']*[0-9][0-9.]*` $text | default (toString $contract.version) -}}
  {{- $version := regexFind `[0-9]+(\.[0-9]+){0,2}$` $line -}}
  {{- if and $name $version (regexMatch `(?i)\.(ya?ml|json)$` $file) (not (hasSuffix ".registry.json" $file)) -}}
    {{- $name = toString $name -}}
    {{- if ge ((semver $version).Compare (semver (get $versions $name | default "0"))) 0 -}}
      {{- $_ := set $versions $name $version -}}
      {{- $_ := set $schedules $name (dig "cron" "" ($contract.schedule | default dict)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $schedules -}}
{{- end -}}

{{/* JSON: the schedule, source and since of each contract that is to be audited. */}}
{{- define "validator.audits" -}}
{{- $audits := deepCopy .Values.audit.contracts -}}
{{- range $name, $cron := include "validator.schedules" . | fromJson -}}
  {{- if $cron }}{{ $_ := set $audits $name (merge (get $audits $name | default dict) (dict "schedule" $cron)) }}{{ end -}}
{{- end -}}
{{- if not $audits -}}
  {{- fail "audit is enabled, but no contract in contracts.files has a schedule. List the contracts in audit.contracts." -}}
{{- end -}}
{{- range $name, $audit := $audits -}}
  {{- if not $audit.schedule -}}
    {{- fail (printf "audit.contracts.%s needs a schedule: contracts.files holds none for it." $name) -}}
  {{- end -}}
  {{- $sources := list -}}
  {{- $ofPatterns := list -}}
  {{- range include "validator.streams" $ | fromJsonArray -}}
    {{- $types := .types | default list -}}
    {{- if kindIs "map" $types }}{{ $types = values $types }}{{ end -}}
    {{- $named := append $types .contract | compact | toStrings -}}
    {{- $topic := .valid | default .source | default "{topic}" | toString -}}
    {{- /* Under `contract: '{name}'`, the contract's name completes a valid topic such as shop.{name}. */ -}}
    {{- if and .pattern (regexMatch `^\{\w+\}$` (.contract | default "")) -}}
      {{- $ofPatterns = append $ofPatterns (printf "kafka:%s" (replace .contract $name $topic)) -}}
    {{- else if or (has $name $named) (not $named) -}}
      {{- $sources = append $sources (printf "kafka:%s" $topic) -}}
    {{- end -}}
  {{- end -}}
  {{- $sources = $sources | default $ofPatterns -}}
  {{- if not $audit.source -}}
    {{- if or (ne 1 (uniq $sources | len)) (contains "{" (toString $sources)) -}}
      {{- fail (printf "The streams do not tell which one topic holds %s. Give audit.contracts.%s.source." $name $name) -}}
    {{- end -}}
    {{- $_ := set $audit "source" (first $sources) -}}
  {{- end -}}
{{- end -}}
{{- toJson $audits -}}
{{- end -}}
