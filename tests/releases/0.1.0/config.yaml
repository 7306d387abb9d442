# Every key of this release. The presets have those of `kinds`.
staleAfter: 1m
frameInterval: 250ms
retention: 400d
warnAt: 87.5%
ownership:
  host: eu-west
  notes: [GPU nodes are billed apart]
  labels: {owner: example.com/owner, service: example.com/service, tenant: example.com/tenant}
  namespaces:
    shop: {owner: payments, service: checkout, tenant: acme}
    "build-*": {owner: tooling}
tenants:
  acme: {hard: {requests.cpu: 64, requests.memory: 256Gi}}
pools:
  gpu: {nodeSelector: "accelerator in (a100,h100),!spot", autoscaled: true}
gates:
  training:
    pool: gpu
    minNodes: 2
    minFree: {cpu: "4"}
    fits:
      count: 2
      requests: {nvidia.com/gpu: "4"}
      nodeSelector: zone=a
      tolerations: [{key: team, operator: Equal, value: research, effect: NoSchedule}]
    survivesNodeLoss: true
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    settle: 2m
replicas:
  cache: {pool: gpu, min: 2, max: 5, scaleDownAfter: 1h30m}
memoryDefaults:
  limit: 2Gi
  request: 64Mi
  namespaceSelector: tier=system
  exclude: ["tenant-*"]
  limitRangeName: defaults
  stateAnnotation: example.com/state
  ackAnnotation: example.com/ack
presets: [rig, ironcore, spheric]
parameters: {controlPlaneCpu: 2}
enforce: [memoryDefaults, status, wake]
