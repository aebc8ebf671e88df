{{- if eq .Values.form "workload" -}}
# A restarted pod keeps its name, and so its transactional id, and at once ends the transaction that it left open.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "validator.metadata" . | nindent 2 }}
spec:
  serviceName: {{ include "validator.fullname" . | quote }}
  {{- if not .Values.keda.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels:
      {{- include "validator.gateLabel" . | nindent 6 }}
  template:
    metadata:
      {{- $labels := printf "%s\n%s" (include "validator.labels" .) (include "validator.gateLabel" .) | fromYaml }}
      labels:
        {{- merge $labels .Values.podLabels | toYaml | nindent 8 }}
      # A change to the settings rolls the pods. The contracts and the list of streams are reloaded, and do not.
      annotations:
        {{- $checksum := dict "checksum/settings" (include "validator.settingsChecksum" .) }}
        {{- merge $checksum .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "validator.podSpec" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ include "validator.graceSeconds" . }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "validator.gateLabel" . | nindent 14 }}
        {{- end }}
      containers:
        - {{ include "validator.container" . | indent 10 | trim }}
            {{- include "validator.gateEnv" . | nindent 12 }}
          args: [run]
          ports:
            - {name: gate-metrics, containerPort: {{ include "validator.metricsPort" . }}}
          # The port opens once the contracts are compiled.
          startupProbe:
            httpGet: {path: /healthz, port: gate-metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: gate-metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: gate-metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
{{- end }}
