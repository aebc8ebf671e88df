# docs/reference/chart.md explains these. A key that is not in values.schema.json is refused.

# workload: a StatefulSet of its own. sidecar: templates for the chart of an application to include.
form: workload

image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # sha256:..., in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The gate's settings file (docs/reference/settings.md). It needs bootstrap_servers and streams.
# A credential is written as ${NAME}, and comes from secretEnv.
settings: {}

# Give one of the three. The gate takes up changes to each without a restart.
contracts:
  # File names and their text, for a ConfigMap that the chart makes.
  files: {}
  # The name of a ConfigMap of your own, with contracts or a registry's folder.
  configMap: ""
  # The topic of a registry in Kafka.
  topic: ""

# NAME: {secret: SECRET, key: KEY}
secretEnv: {}
# NAME: text. Not for credentials.
env: {}
# NAME: {secret: SECRET} or {configMap: CONFIGMAP}. Its files appear in /etc/validator/NAME.
mounts: {}

# A gate's instance is PREFIX.POD. Default: the namespace. Clusters that share a group need one each.
instancePrefix: ""

metrics:
  # "::" in a cluster of IPv6 alone.
  host: 0.0.0.0
  # 0: 9464, or 19464 in a sidecar, since an application's OpenTelemetry exporter may want 9464.
  port: 0

resources:
  requests: {cpu: 500m, memory: 256Mi}
  limits: {memory: 1Gi}

# null leaves the choice to the cluster, as OpenShift requires.
runAsUser: 10001

# 0: the longest transaction_timeout and 15 s. Less than that is refused.
terminationGracePeriodSeconds: 0

# Replaces RELEASE-validator in the names of all resources.
fullnameOverride: ""

# From here to networkPolicy: for the workload form. An audit's pod takes the account and the placement too.
replicas: 2

serviceAccount:
  create: true
  name: ""
  annotations: {}

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Default: on different nodes where that is possible.
topologySpreadConstraints: []

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Scales on the groups' lag, in place of replicas. Needs KEDA.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 6
  # The lag for which one replica is wanted.
  lagThreshold: 50000
  # The name of a TriggerAuthentication: KEDA makes its own connection to Kafka.
  authentication: ""
  # More of each trigger's metadata, such as sasl and tls.
  metadata: {}

networkPolicy:
  enabled: false
  # Peers that may read the metrics, as in a NetworkPolicy's `from`.
  metricsFrom: []
  # NetworkPolicy rules that reach the brokers, and whatever else the settings name. DNS is allowed already.
  egress: []

# Each alert says what to do. With the absolute URL of your copy of docs/guides/monitoring.md, the default alerts link to it too.
runbookUrl: ""

# These two need the Prometheus Operator. `labels` are those by which your Prometheus selects them.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # The output of `validator export alerts`. Default: rules that suit any contract.
  content: ""

# ConfigMaps for the sidecar of Grafana's own chart. `content` takes a file of `validator export grafana`.
grafanaDashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  content: ""
grafanaAlerts:
  enabled: false
  labels: {grafana_alert: "1"}
  content: ""

# The web console (docs/reference/console.md), in a Deployment of its own. It needs OpenID Connect under settings.console, or a token.
console:
  enabled: false
  # Each replica keeps its own sessions and previews, so with several a user must stay on one.
  replicas: 1
  # NAME: {secret: SECRET, key: KEY}, for the console's pod alone. VALIDATOR_CONSOLE_TOKEN sets the token.
  secretEnv: {}
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  # With networkPolicy, the peers that may reach the console, such as your ingress controller.
  from: []
  ingress:
    enabled: false
    host: ""
    className: ""
    # The Secret with the host's certificate. Leave it empty if TLS ends before the Ingress.
    tlsSecret: ""
    annotations: {}

# A CronJob that runs `validator audit --notify` for each contract that has a schedule.
audit:
  enabled: false
  timeZone: Etc/UTC
  # NAME: {schedule: CRON, source: kafka:TOPIC, since: 2d}, all optional for a contract in contracts.files.
  # The chart cannot see into a configMap or a topic, so list those contracts here, each with its schedule.
  contracts: {}
  deadlineSeconds: 3600
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}
