apiVersion: v2
name: reclaimd
description: Makes GPU lending safe on Kueue, with notice, checkpoints, deadlines and receipts
type: application
version: 0.2.0
appVersion: 0.2.0
# ValidatingAdmissionPolicy, and the pod's name in the user info of its token.
kubeVersion: ">=1.30.0-0"
keywords: [kueue, gpu, preemption, checkpoint]
