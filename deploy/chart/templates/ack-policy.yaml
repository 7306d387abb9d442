{{- if .Values.ackPolicy.enabled }}
{{- $name := printf "%s-acks" (include "freeboard.name" .) }}
{{- $keys := include "freeboard.ackAnnotations" . | fromJsonArray }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "freeboard.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        # A write to either subresource can change annotations too.
        resources: [namespaces, namespaces/status, namespaces/finalize]
  variables:
    {{- include "freeboard.annotationVariables" . | nindent 4 }}
    # Removing a token releases nothing, so anyone may: the enforcer does.
    - name: acknowledges
      expression: >-
        {{ first $keys | quote }} in variables.after &&
        {{ toJson $keys }}.exists(key, variables.after[?key] != variables.before[?key])
  validations:
    - expression: >-
        !variables.acknowledges
        {{- with .Values.ackPolicy.users }}
        || request.userInfo.username in {{ toJson . }}
        {{- end }}
        {{- with .Values.ackPolicy.groups }}
        || request.userInfo.groups.exists(group, group in {{ toJson . }})
        {{- end }}
      reason: Forbidden
      message: {{ printf "only these may acknowledge a hold: %s" (concat .Values.ackPolicy.groups .Values.ackPolicy.users | join ", ") | quote }}
    - expression: >-
        !variables.acknowledges || variables.after[?{{ index $keys 1 | quote }}].orValue("") == request.userInfo.username
      reason: Forbidden
      message: {{ index $keys 1 }} must be your own user name, as `freeboard ack` sets it
---
{{ include "freeboard.policyBinding" (list . $name) }}
{{- end }}
