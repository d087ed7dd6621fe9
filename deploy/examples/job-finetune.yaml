# A script that knows nothing of reclaimd, and yet is saved on notice and resumes. Submit it with:
#
#   kubectl reclaim inject -f job-finetune.yaml --image REGISTRY/reclaimd:VERSION | kubectl create -f -
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  namespace: team-a
  labels:
    kueue.x-k8s.io/queue-name: main
spec:
  template:
    metadata:
      annotations:
        reclaimd.io/class: research
        # These two are all that saving and resuming take.
        reclaimd.io/save: auto
        reclaimd.io/checkpoint-dir: /checkpoints
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 3
      containers:
        - name: finetune
          image: example.com/transformers:1 # yours, with PyTorch, Transformers and Accelerate in it
          command: [python3, /example/finetune.py]
          env:
            - {name: HF_HUB_OFFLINE, value: "1"}
            - {name: HF_HUB_DISABLE_PROGRESS_BARS, value: "1"}
            - {name: OMP_NUM_THREADS, value: "1"}
            - {name: TRANSFORMERS_VERBOSITY, value: error}
          resources:
            limits:
              nvidia.com/gpu: 8
          volumeMounts:
            - {name: checkpoints, mountPath: /checkpoints, subPath: finetune}
            - {name: example, mountPath: /example}
      volumes:
        - name: checkpoints
          persistentVolumeClaim:
            claimName: checkpoints
        - name: example
          configMap:
            name: finetune
