# Machines, Volumes and Buckets of ironcore.dev, under its own ResourceQuota.

kinds:
  - resource: resourcequotas.core.ironcore.dev
    version: v1alpha1
    kind: ResourceQuota
    quota:
      members: [machines.compute.ironcore.dev, volumes.storage.ironcore.dev, buckets.storage.ironcore.dev]
      hard: object.?spec.?hard
      scopes: object.?spec.?scopeSelector.?matchExpressions
      status: {hard: status.hard, used: status.used}
      replenishAnnotation: core.ironcore.dev/replenish-resourcequota

  - resource: machines.compute.ironcore.dev
    version: v1alpha1
    kind: Machine
    member:
      usage: {count/machines.compute.ironcore.dev: "1"}
      class:
        resource: machineclasses.compute.ironcore.dev
        name: object.?spec.?machineClassRef.?name
        usage: {requests.cpu: cpu, requests.memory: memory}
      scopes:
        MachineClass: object.?spec.?machineClassRef.?name

  - resource: machineclasses.compute.ironcore.dev
    version: v1alpha1
    kind: MachineClass
    clusterScoped: true
    class:
      sizes:
        cpu: object.?capabilities.?cpu.orValue(0)
        memory: object.?capabilities.?memory.orValue(0)

  - resource: volumes.storage.ironcore.dev
    version: v1alpha1
    kind: Volume
    member:
      usage:
        count/volumes.storage.ironcore.dev: "1"
        requests.storage: object.?spec.?resources.?storage
      scopes:
        VolumeClass: object.?spec.?volumeClassRef.?name

  - resource: buckets.storage.ironcore.dev
    version: v1alpha1
    kind: Bucket
    member:
      usage: {count/buckets.storage.ironcore.dev: "1"}
      class:
        resource: bucketclasses.storage.ironcore.dev
        name: object.?spec.?bucketClassRef.?name
        usage: {requests.tps: tps, requests.iops: iops}
      scopes:
        BucketClass: object.?spec.?bucketClassRef.?name

  - resource: bucketclasses.storage.ironcore.dev
    version: v1alpha1
    kind: BucketClass
    clusterScoped: true
    class:
      sizes:
        tps: object.?capabilities.?tps.orValue(0)
        iops: object.?capabilities.?iops.orValue(0)
