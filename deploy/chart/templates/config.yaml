{{- if ne .Values.mode "hub" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "freeboard.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "freeboard.labels" . | nindent 4 }}
data:
  freeboard.yaml: | {{- toYaml .Values.config | nindent 4 }}
{{- end }}
