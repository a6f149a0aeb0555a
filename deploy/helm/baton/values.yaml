image:
  # Required. Build the Dockerfile, and push it here.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# `all`: the api pods also run turns. `split`: they are gateways, and router pods run turns.
topology: all

# Keys of Secrets that already exist. The last two are used only when they have a name.
secrets:
  databaseUrl: {name: baton, key: database-url}
  masterKey: {name: baton, key: master-key}
  # A direct connection, when databaseUrl is a transaction pooler.
  notifyUrl: {name: "", key: notify-url}
  modelApiKey: {name: "", key: model-api-key}

# Each pod holds this many Postgres connections, and 3 more.
databaseConnections: 20

# Request 512Mi more if a project lists a language other than English, for the multilingual model.
api:
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 6, cpuPercent: 70}
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 4Gi}

router:
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 6, cpuPercent: 70}
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 4Gi}

migration:
  enabled: true
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}

# A stopping pod answers for at least drainSeconds, and waits up to graceSeconds for its turns.
shutdown:
  drainSeconds: 5
  graceSeconds: 25

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# The default model, as provider/name, and its base URL if that is not the provider's own.
model:
  name: ""
  url: ""

# Private ranges that every tenant may reach, as CIDRs.
allowOutbound: []

# A ConfigMap that already exists, with more certificate authorities. It is mounted at /etc/baton/ca.pem.
caBundle:
  configMap: ""
  key: ca.crt

# Traces and tool calls inside the cluster need a host name that noProxy matches.
proxy:
  http: ""
  https: ""
  noProxy: localhost,127.0.0.1,.svc,.cluster.local

otel:
  endpoint: ""
  protocol: http/protobuf
  serviceName: baton

# More variables for every pod, such as OTEL_EXPORTER_OTLP_HEADERS from a Secret.
extraEnv: []

service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  # For ingress-nginx. Give another controller the same: long streams, no buffering, and 32 MiB for a deploy.
  annotations:
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-body-size: 32m

networkPolicy:
  enabled: true
  # Peers that may reach the API. Anyone if empty.
  apiFrom: []
  # Peers that may read metrics. No one if empty.
  metricsFrom:
    - namespaceSelector: {}
  # Rules for Postgres, models, tools and the collector. DNS is added. Egress is left alone if empty.
  egress: []

# These two need the Prometheus Operator. The labels are those that your Prometheus selects.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# One that already exists. Baton needs no permissions, and no token is mounted.
serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
