# A pod template with nearly every field that the API server defaults, drops or spells in its own way.
metadata:
  creationTimestamp: null
  labels: {app: varied, empty: ""}
  annotations: {}
spec:
  serviceAccountName: default
  hostNetwork: true
  hostPID: false
  nodeSelector: {}
  imagePullSecrets: []
  priorityClassName: ""
  automountServiceAccountToken: false
  securityContext: {fsGroup: 0, sysctls: []}
  affinity: {nodeAffinity: {}}
  tolerations:
    - {key: a, operator: Exists, value: ""}
    - {key: b, value: c, effect: NoExecute, tolerationSeconds: 0}
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {}}}
  dnsConfig: {options: [{name: ndots, value: "2"}, {name: edns0}]}
  initContainers:
    - {name: no-tag, image: "registry.example:5000/setup", securityContext: {}}
    - {name: latest, image: "setup:latest", restartPolicy: Always, resources: {requests: {}, limits: null}}
    - {name: digest, image: "setup@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
    - {name: chosen, image: "setup:1", imagePullPolicy: Always, stdin: false, workingDir: ""}
  containers:
    - name: app
      image: app:1.2
      command: [sh, -c, ""]
      ports: [{containerPort: 80}, {containerPort: 53, protocol: UDP, hostPort: 0, name: dns}]
      env:
        - {name: EMPTY, value: ""}
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1024Ki}}}
        - {name: KEY, valueFrom: {secretKeyRef: {name: keys, key: a, optional: false}}}
      envFrom: [{configMapRef: {name: settings}, prefix: ""}]
      resources:
        requests: {cpu: 0.5, memory: 1024Mi, ephemeral-storage: 1e9}
        limits: {cpu: 2000m, memory: 1.5Gi, example.com/gpu: 1}
      resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]
      securityContext: {runAsUser: 0, privileged: false, capabilities: {add: [], drop: [ALL]}}
      livenessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0, periodSeconds: 0}
      readinessProbe: {grpc: {port: 90}, failureThreshold: 5}
      startupProbe: {exec: {command: [ready]}}
      lifecycle: {preStop: {httpGet: {port: 80, path: /stop}}, postStart: {sleep: {seconds: 1}}}
      volumeMounts: [{name: plain, mountPath: /plain, readOnly: false, subPath: ""}]
    - {name: tiny, image: "app:1.2", resources: {requests: {cpu: 100u}}}
  volumes:
    - {name: plain}
    - {name: sized, emptyDir: {medium: "", sizeLimit: 2048Mi}}
    - {name: secret, secret: {secretName: keys}}
    - {name: settings, configMap: {name: settings, defaultMode: 0755, items: [{key: a, path: a, mode: 0}]}}
    - {name: host, hostPath: {path: /var/log}}
    - {name: claim, persistentVolumeClaim: {claimName: data, readOnly: false}}
    - {name: csi, csi: {driver: a.example.com, readOnly: false, volumeAttributes: {}}}
    - {name: nfs, nfs: {server: nfs.example, path: /}}
    - {name: iscsi, iscsi: {targetPortal: "a:3260", iqn: "iqn.2001-04.com.example:a", lun: 0}}
    - {name: facts, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
    - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}, {configMap: {name: settings}}]}}
    - name: scratch
      ephemeral:
        volumeClaimTemplate:
          spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1024Mi}}}
