{{- define "validator.settingsFile" -}}
{{- $contracts := ternary "/etc/validator/contracts" (printf "kafka:%s" .Values.contracts.topic) (empty .Values.contracts.topic) -}}
{{- set (deepCopy .Values.settings) "contracts" $contracts | toYaml -}}
{{- end -}}

{{/* The gate takes up a changed list of streams while it runs. Any other setting is read once. */}}
{{- define "validator.settingsChecksum" -}}
{{- $settings := include "validator.settingsFile" . | fromYaml -}}
{{- /* With a reload_interval of 0 it never looks at the file again. */ -}}
{{- if not (regexMatch "^0+[a-z]+$" ($settings.reload_interval | default "" | toString)) -}}
  {{- $_ := unset $settings "streams" -}}
{{- end -}}
{{- toYaml $settings | sha256sum -}}
{{- end -}}

{{/* The name that the gate gives a pattern which has none: the words in it, as shop-raw. */}}
{{- define "validator.patternName" -}}
{{- $plain := regexReplaceAll `\(\?P?<\w+>|\(\?[a-zA-Z]+|\\.|\[[^]]*\]|\{[^}]*\}` . " " -}}
{{- regexFindAll "[A-Za-z0-9]+" $plain -1 | join "-" | default "pattern" -}}
{{- end -}}

{{/* A JSON list of the streams, each with the defaults that the gate would give it. */}}
{{- define "validator.streams" -}}
{{- $streams := list -}}
{{- range $own := .Values.settings.streams | default (list dict) -}}
  {{- $stream := omit $.Values.settings "streams" -}}
  {{- range $key, $value := $own }}{{ $_ := set $stream $key $value }}{{ end -}}
  {{- $name := $stream.name | default $stream.source | default (include "validator.patternName" ($stream.pattern | default "")) -}}
  {{- $_ := set $stream "group" ($stream.group | default (printf "validator.%v" $name)) -}}
  {{- if not $stream.valid }}{{ $_ := set $stream "group" (printf "%v.observe" $stream.group) }}{{ end -}}
  {{- $streams = append $streams $stream -}}
{{- end -}}
{{- toJson $streams -}}
{{- end -}}

{{/* No transaction outlives its timeout. The rest is for leaving the group. */}}
{{- define "validator.graceSeconds" -}}
{{- $needed := 0 -}}
{{- range include "validator.streams" . | fromJsonArray -}}
  {{- $timeout := .transaction_timeout | default "30s" | toString -}}
  {{- $unit := get (dict "ms" 1 "s" 1000 "m" 60000) (regexFind "[a-z]+$" $timeout) -}}
  {{- if not $unit }}{{ fail "Write transaction_timeout as a time such as 30s: the termination grace is worked out from it." }}{{ end -}}
  {{- $needed = max $needed (add 15 (div (mul (regexFind "^[0-9]+" $timeout | atoi) $unit) 1000)) -}}
{{- end -}}
{{- $given := .Values.terminationGracePeriodSeconds | default $needed | int -}}
{{- if lt $given (int $needed) -}}
  {{- fail (printf "terminationGracePeriodSeconds could cut a commit short. Give it %d or more, or lower transaction_timeout." $needed) -}}
{{- end -}}
{{- $given -}}
{{- end -}}
