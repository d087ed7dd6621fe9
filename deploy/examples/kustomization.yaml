# kubectl apply -k deploy/examples
#
# Two teams, their queues and a policy. The jobs are left out, for you to submit one by one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - tenants.yaml
  - queues.yaml
  - policy.yaml
configMapGenerator:
  - name: train
    namespace: team-b
    files: [train.py]
    options: {disableNameSuffixHash: true}
  - name: finetune
    namespace: team-a
    files: [finetune.py]
    options: {disableNameSuffixHash: true}
