apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata:
  name: portbot-worker-batch
  labels: { app.kubernetes.io/name: portbot, app.kubernetes.io/component: worker }
spec:
  maxReplicaCount: 20
  pollingInterval: 15
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 10
  # A change to this file leaves running pods alone.
  rollout: { strategy: gradual }
  jobTargetRef:
    # The server puts a lost job back in the queue, so Kubernetes need not try again.
    backoffLimit: 0
  triggers:
    - type: metrics-api
      metadata:
        url: http://portbot.portbot.svc:8087/api/v1/queue?target=ppc64
        # KEDA subtracts the pods that it has started, so running jobs must count.
        valueLocation: unfinished
        targetValue: "1"
        authMode: bearer
      authenticationRef: { name: portbot }
