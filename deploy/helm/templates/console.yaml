{{- $console := .Values.console -}}
{{- if $console.enabled -}}
{{- $name := printf "%s-console" (include "validator.fullname" .) -}}
{{- $metadata := set (include "validator.metadata" . | fromYaml) "name" $name -}}
{{- $selector := dict "validator/console" $name -}}
{{- $own := .Values.settings.console | default dict -}}
{{- $ingress := $console.ingress -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  replicas: {{ int $console.replicas }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels:
        {{- merge dict $selector $metadata.labels .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $checksum := dict "checksum/settings" (include "validator.settingsFile" . | sha256sum) }}
        {{- merge $checksum .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "validator.podSpec" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ include "validator.graceSeconds" . }}
      containers:
        - {{ include "validator.container" . | indent 10 | trim }}
            - {name: VALIDATOR_INSTANCE, value: "{{ .Values.instancePrefix | default .Release.Namespace }}.$(POD_NAME)"}
            {{- $service := printf "%s.%s" $name .Release.Namespace }}
            {{- $hosts := list $name $service (printf "%s.svc" $service) (printf "%s.svc.cluster.local" $service) $ingress.host $own.hosts }}
            - {name: VALIDATOR_CONSOLE_HOSTS, value: {{ compact $hosts | join "," | quote }}}
            {{- if and $ingress.enabled (not $own.url) }}
            - {name: VALIDATOR_CONSOLE_URL, value: "https://{{ $ingress.host }}"}
            {{- end }}
            {{- range $variable, $from := $console.secretEnv }}
            - name: {{ quote $variable }}
              valueFrom:
                secretKeyRef: {name: {{ quote $from.secret }}, key: {{ quote $from.key }}}
            {{- end }}
          # The index is a cache. In the pod's emptyDir it outlasts a restart of the container.
          args: [console, --host, {{ ternary "::" "0.0.0.0" (contains ":" .Values.metrics.host) | quote }}, --index, /tmp/console.sqlite]
          ports:
            - {name: console, containerPort: 8470}
          startupProbe:
            httpGet: {path: /healthz, port: console}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: console}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: console}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml $console.resources | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector: {{ toJson $selector }}
  {{- if gt (int $console.replicas) 1 }}
  sessionAffinity: ClientIP
  {{- end }}
  ports:
    - {name: http, port: 8470, targetPort: console}
{{- if $ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- toYaml $metadata | nindent 2 }}
  {{- /* A controller sends requests straight to the pods, so the Service's affinity does not hold for it. */}}
  {{- $sticky := ternary (dict "nginx.ingress.kubernetes.io/affinity" "cookie") dict (gt (int $console.replicas) 1) }}
  annotations: {{ merge dict $ingress.annotations $sticky | toJson }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $ingress.host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ quote $name }}, port: {name: http}}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{ toJson $selector }}
  policyTypes: [Ingress, Egress]
  {{- with $console.from }}
  ingress:
    - ports: [{port: console}]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml .Values.networkPolicy.egress | nindent 4 }}
{{- end }}
{{- end }}
