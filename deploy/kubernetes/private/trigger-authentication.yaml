apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: portbot
spec:
  secretTargetRef:
    - { parameter: token, name: portbot-keda, key: token }
