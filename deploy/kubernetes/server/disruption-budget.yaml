apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: portbot-server
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: portbot, app.kubernetes.io/component: server }
