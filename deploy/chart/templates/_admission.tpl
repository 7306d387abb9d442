{{/* A binding that enforces the admission policy with the same name. Takes the root and that name. */}}
{{- define "freeboard.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ last . }}
  labels: {{- include "freeboard.labels" (first .) | nindent 4 }}
spec:
  policyName: {{ last . }}
  validationActions: [Deny]
{{- end }}

{{/* CEL variables: the object's annotations before and after the request. */}}
{{- define "freeboard.annotationVariables" -}}
- name: before
  expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
- name: after
  expression: "object == null ? {} : object.metadata.?annotations.orValue({})"
{{- end }}
