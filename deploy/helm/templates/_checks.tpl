{{/* What values.schema.json cannot say, or not without quoting a credential in its message. */}}
{{- define "validator.check" -}}
{{- $values := .Values -}}
{{- if not $values.image.repository -}}
  {{- fail "image.repository is missing. Build the Dockerfile, push the image, and name it here." -}}
{{- end -}}
{{- if not $values.settings.bootstrap_servers -}}
  {{- fail "settings.bootstrap_servers is missing. Give the brokers as HOST:PORT." -}}
{{- end -}}
{{- if ne 1 (list $values.contracts.files $values.contracts.configMap $values.contracts.topic | compact | len) -}}
  {{- fail "Give exactly one of contracts.files, contracts.configMap and contracts.topic." -}}
{{- end -}}
{{- range $name, $text := $values.contracts.files -}}
  {{- if or (contains "\x00" $text) (ne $text (toJson (list $text) | fromJsonArray | first)) -}}
    {{- fail (printf "contracts.files: %s is not UTF-8, which Helm would garble. Save it as UTF-8." $name) -}}
  {{- end -}}
{{- end -}}
{{- range include "validator.streams" . | fromJsonArray -}}
  {{- if eq (empty .source) (empty .pattern) -}}
    {{- fail "A stream has no source or pattern, or has both. List each under settings.streams, with one of the two, valid and quarantine." -}}
  {{- end -}}
  {{- if and (eq (.mode | default "enforce") "enforce") (not (and .valid .quarantine)) -}}
    {{- fail (printf "The stream from %v needs valid and quarantine, or mode: observe." (.source | default .pattern)) -}}
  {{- end -}}
{{- end -}}
{{- $_ := include "validator.graceSeconds" . -}}
{{- include "validator.checkVariables" . -}}
{{- include "validator.checkCredentials" . -}}
{{- if $values.console.enabled }}{{ include "validator.checkConsole" . }}{{ end -}}
{{- range $key, $value := pick ($values.settings.console | default dict) "token" "oidc_client_secret" -}}
  {{- if not (hasKey (merge dict $values.console.secretEnv $values.secretEnv) (regexFind `^\$\{\w+\}$` $value | trimAll "${}")) -}}
    {{- fail (printf "%s in settings.console is a credential. Keep it in a Secret, and list that in console.secretEnv as VALIDATOR_CONSOLE_%s." $key (upper $key)) -}}
  {{- end -}}
{{- end -}}
{{- range $option := list "keda" "networkPolicy" -}}
  {{- if and (eq $values.form "sidecar") (get $values $option).enabled -}}
    {{- fail (printf "%s would act on the application's pods. Turn it off, or use form: workload." $option) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "validator.checkVariables" -}}
{{- $given := concat (keys .Values.env) (keys .Values.secretEnv) -}}
{{- range regexFindAll `\$\{[A-Za-z_][A-Za-z0-9_]*\}` (omit .Values.settings "console" | toJson | replace "$${" "") -1 -}}
  {{- if not (has (trimAll "${}" .) (append $given "POD_NAME")) -}}
    {{- fail (printf "The settings use %s, which nothing sets. Add it to secretEnv or env." .) -}}
  {{- end -}}
{{- end -}}
{{- range $given -}}
  {{- if or (hasPrefix "VALIDATOR_" .) (hasPrefix "SUPERVISOR_" .) (eq . "POD_NAME") -}}
    {{- fail (printf "The variable %s is the chart's to set. Give it another name, and write ${THAT_NAME} in the settings." .) -}}
  {{- else if and (hasKey $.Values.env .) (hasKey $.Values.secretEnv .) -}}
    {{- fail (printf "%s is in both env and secretEnv. Keep one." .) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "validator.checkCredentials" -}}
{{- $settings := .Values.settings -}}
{{- $secret := `(?i)password|passphrase|secret|key\.pem|token$|oauthbearer\.config|webhook` -}}
{{- $sections := dict "settings" $settings "env" .Values.env "keda.metadata" .Values.keda.metadata -}}
{{- range $name := list "kafka" "consumer" "producer" "notify" -}}
  {{- $_ := set $sections (printf "settings.%s" $name) (get $settings $name | default dict) -}}
{{- end -}}
{{- range $section, $entries := $sections -}}
  {{- range $key, $value := $entries -}}
    {{- $variable := regexFind `^\$\{\w+\}$` (toString $value) | trimAll "${}" -}}
    {{- if and (regexMatch $secret $key) (not (hasKey $.Values.secretEnv $variable)) -}}
      {{- fail (printf "%s in %s is a credential. Keep it in a Secret, list that in secretEnv, and write ${NAME} in the settings." $key $section) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range regexFindAll `://[^/@:"\s]*:[^/@"\s]+@` (list $settings .Values.env .Values.audit.contracts | toJson) -1 -}}
  {{- if not (hasKey $.Values.secretEnv (regexFind `:\$\{\w+\}@$` . | trimAll ":${}@")) -}}
    {{- fail "A URL in the values holds a password. Keep it in a Secret, list that in secretEnv, and write ${NAME} in its place." -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "validator.checkConsole" -}}
{{- $console := .Values.console -}}
{{- $own := .Values.settings.console | default dict -}}
{{- if not (or $own.oidc_issuer $own.token $console.secretEnv.VALIDATOR_CONSOLE_TOKEN) -}}
  {{- fail "Nothing says who may sign in to the console. Set settings.console.oidc_issuer, or list VALIDATOR_CONSOLE_TOKEN in console.secretEnv." -}}
{{- end -}}
{{- if and $console.ingress.enabled (not $console.ingress.host) -}}
  {{- fail "console.ingress.host is missing. Give the name at which users reach the console." -}}
{{- end -}}
{{- if and $own.oidc_issuer (not (or $own.url $console.ingress.enabled)) -}}
  {{- fail "OpenID Connect needs the console's address. Turn console.ingress on, or set settings.console.url." -}}
{{- end -}}
{{- end -}}
