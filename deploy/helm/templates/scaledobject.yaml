{{- $keda := .Values.keda -}}
{{- if $keda.enabled -}}
{{- if gt (int $keda.minReplicas) (int $keda.maxReplicas) }}{{ fail "keda.minReplicas is above keda.maxReplicas." }}{{ end -}}
{{- $servers := .Values.settings.bootstrap_servers -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "validator.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ include "validator.fullname" . | quote }}}
  minReplicaCount: {{ int $keda.minReplicas }}
  maxReplicaCount: {{ int $keda.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      # Each step is a rebalance, and a gate that keeps up shows no lag however busy it is.
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 900
          policies: [{type: Pods, value: 1, periodSeconds: 300}]
  triggers:
    {{- range include "validator.streams" . | fromJsonArray }}
    {{- $metadata := dict "bootstrapServers" (join "," $servers) "consumerGroup" (toString .group) }}
    {{- /* A pattern names no topic, and KEDA then adds up the lag of all the group's topics. */}}
    {{- with .source }}{{ $_ := set $metadata "topic" (toString .) }}{{ end }}
    {{- $_ := set $metadata "lagThreshold" (int $keda.lagThreshold | toString) }}
    {{- $_ := set $metadata "offsetResetPolicy" "earliest" }}
    {{- /* More replicas would not move a partition that is paused. */}}
    {{- $_ := set $metadata "excludePersistentLag" "true" }}
    {{- $metadata = merge (deepCopy $keda.metadata) $metadata }}
    {{- if contains "${" (toJson $metadata) }}
      {{- fail "KEDA cannot expand ${NAME}. Write out the brokers, topics and groups, or give keda.metadata.bootstrapServers." }}
    {{- end }}
    - type: kafka
      metadata:
        {{- toYaml $metadata | nindent 8 }}
      {{- with $keda.authentication }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
    {{- end }}
{{- end }}
