# It needs all 16 of its team's GPUs, and goes before the team's other work by Kueue's own label.
apiVersion: batch/v1
kind: Job
metadata:
  name: urgent
  namespace: team-a
  labels:
    kueue.x-k8s.io/queue-name: main
    kueue.x-k8s.io/priority-class: urgent
spec:
  completions: 2
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: urgent
          image: busybox:1.37
          command: [sleep, "3"]
          resources:
            limits:
              nvidia.com/gpu: 8
