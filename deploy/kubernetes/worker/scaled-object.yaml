# One worker for each unfinished job. Running jobs count, so that a busy worker is not taken for a spare one.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: portbot-worker
spec:
  scaleTargetRef: { name: portbot-worker }
  minReplicaCount: 0
  maxReplicaCount: 10
  pollingInterval: 15
  # Scale down slowly, since a pod takes its build trees with it.
  cooldownPeriod: 1800
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: { stabilizationWindowSeconds: 900 }
  triggers:
    - type: metrics-api
      metadata:
        # KEDA asks from its own namespace.
        url: http://portbot.portbot.svc:8087/api/v1/queue
        valueLocation: unfinished
        targetValue: "1"
        authMode: bearer
      authenticationRef: { name: portbot }
