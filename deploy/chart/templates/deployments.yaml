{{- range $command, $name := include "freeboard.components" . | fromYaml }}
{{- $shared := has $command (list "aggregator" "policy") }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "freeboard.labels" $ | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "freeboard.labels" $ | nindent 4 }}
spec:
  {{- if $shared }}
  replicas: {{ (get $.Values $command).replicas }}
  {{- else }}
  # Never two at once: they would take the log from each other.
  replicas: 1
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "freeboard.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $command }}
  template:
    metadata:
      labels:
        {{- include "freeboard.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $command }}
        {{- with $.Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with $.Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec: {{- include "freeboard.pod" (dict "root" $ "command" $command "name" $name) | nindent 6 }}
{{- end }}
