# KEDA reads the length of the queue with the workers' token.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: portbot
spec:
  secretTargetRef:
    - { parameter: token, name: portbot-worker, key: token }
