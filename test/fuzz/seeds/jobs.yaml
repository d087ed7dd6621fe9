kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata: &meta
    annotations: {reclaimd.io/checkpoint-dir: /data, reclaimd.io/signal: SIGUSR1}
  spec: &pod
    securityContext: {runAsUser: 1000}
    initContainers:
    volumes: [{name: data, nfs: {}}]
    containers:
    - name: pytorch # a comment
      command: [python]
      args:
      - |
        train.py
      env: []
      volumeMounts: [{name: data, mountPath: /data}]
- apiVersion: jobset.x-k8s.io/v1alpha2
  kind: JobSet
  spec: {replicatedJobs: [{name: a, template: {spec: {template: {metadata: *meta, spec: *pod}}}}]}
- apiVersion: kubeflow.org/v1
  kind: PyTorchJob
  spec: {pytorchReplicaSpecs: {Master: {template: {spec: {<<: *pod}}}}}
- apiVersion: ray.io/v1
  kind: RayJob
  spec:
    rayClusterSpec:
      headGroupSpec: {template: {spec: {containers: [{name: head}]}}}
      workerGroupSpecs: [{groupName: w, template: {spec: {containers: [{name: worker}]}}}]
- kind: ClusterTrainingRuntime
  metadata: {name: r}
  spec:
    replicatedJobs:
    - name: node
      template:
        metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
        spec: {template: {spec: {containers: [{name: node, image: i}]}}}
- kind: TrainJob
  spec:
    runtimeRef: {name: r}
    trainer: {command: [python]}
    podTemplateOverrides: [{targetJobs: [{name: node}], metadata: *meta}]
    runtimePatches:
    - trainingRuntimeSpec:
        template:
          spec:
            replicatedJobs:
            - name: node
              template:
                spec:
                  template:
                    spec:
                      volumes: [{name: data, nfs: {}}]
                      containers: [{name: node, volumeMounts: [{name: data, mountPath: /data}]}]
- {apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {containers: [{name: redis}]}}}}
