{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "freeboard.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "freeboard.labels" $ | nindent 4 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "freeboard.selector" $ | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .interval }}
      # `namespace` and `cluster` are those of a series' subject, not of the pod that serves it.
      honorLabels: true
{{- end }}
{{- end }}

{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- $file := $.Files.Get "alerts.yaml" | replace "docs/runbooks.md" .runbookUrl }}
{{- range .without }}
{{- if not (contains (printf "alert: %s\n" .) $file) }}
{{- fail (printf "prometheusRule.without has %s, which is no alert; docs/runbooks.md lists them" .) }}
{{- end }}
{{- end }}
{{- /* Beside a watcher alone there is no policy to miss. */}}
{{- $without := concat .without (ternary (list "FreeboardAbsent") list (eq $.Values.mode "watcher")) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "freeboard.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "freeboard.labels" $ | nindent 4 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    {{- range (fromYaml $file).groups }}
    {{- $rules := list }}
    {{- range .rules }}{{ if not (has .alert $without) }}{{ $rules = append $rules . }}{{ end }}{{ end }}
    - name: {{ .name }}
      rules: {{- toYaml $rules | nindent 8 }}
    {{- end }}
{{- end }}
{{- end }}

{{- with .Values.dashboards }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "freeboard.name" $ }}-dashboards
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  labels:
    {{- include "freeboard.labels" $ | nindent 4 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- /* The sidecar puts every chart's files in one folder. Compact, they fit in `kubectl apply`'s annotation. */}}
  {{- range $path, $_ := $.Files.Glob "dashboards/*.json" }}
  freeboard-{{ base $path }}: {{ $.Files.Get $path | mustFromJson | toJson | quote }}
  {{- end }}
{{- end }}
{{- end }}
