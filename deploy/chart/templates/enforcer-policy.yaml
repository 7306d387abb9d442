{{- $account := include "freeboard.account" (list . "enforcer") }}
{{- if and $account .Values.enforcer.confine }}
{{- $name := printf "%s-enforcer" (include "freeboard.name" .) }}
{{- $state := dig "memoryDefaults" "stateAnnotation" "freeboard.dev/memory-state" .Values.config }}
{{- $removable := append (include "freeboard.ackAnnotations" . | fromJsonArray) "freeboard.dev/replenish" }}
{{- range include "freeboard.customKinds" . | fromYaml }}
{{- with (.quota).replenishAnnotation }}{{ $removable = append $removable . }}{{ end }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "freeboard.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [limitranges]}
      {{- range concat (list "namespaces") (.Files.Get "kinds.yaml" | fromYaml).controllers .Values.enforcer.kindsWithoutStatus }}
      {{- $parts := splitList "." . }}
      - {apiGroups: [{{ rest $parts | join "." | quote }}], apiVersions: ["*"], operations: [UPDATE], resources: [{{ first $parts }}]}
      {{- end }}
  matchConditions:
    - name: enforcer
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}"
  variables:
    {{- include "freeboard.annotationVariables" . | nindent 4 }}
    - name: isLimitRange
      expression: request.resource.group == "" && request.resource.resource == "limitranges"
  validations:
    - expression: >-
        !variables.isLimitRange || [object, oldObject].all(it,
        it == null || it.metadata.?labels[?"app.kubernetes.io/managed-by"].orValue("") == "freeboard")
      reason: Forbidden
      message: the enforcer may write only its own LimitRanges
    - expression: >-
        variables.isLimitRange || object.?spec == oldObject.?spec
        && object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
      reason: Forbidden
      message: the enforcer may not change a spec, labels, finalizers or owners
    - expression: >-
        variables.after.all(key, variables.after[?key] == variables.before[?key]
        || key in {{ list $state "freeboard.dev/decision" "freeboard.dev/wake" | toJson }})
        && (variables.isLimitRange || variables.before.all(key, key in variables.after || key in {{ toJson $removable }}))
      reason: Forbidden
      message: the enforcer may change only its own annotations
---
{{ include "freeboard.policyBinding" (list . $name) }}
{{- end }}
