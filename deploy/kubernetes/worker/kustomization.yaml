# What the pools share. Each adds its architecture and its targets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, scaled-object.yaml]
configurations: [name-references.yaml]
labels:
  - pairs: { app.kubernetes.io/name: portbot, app.kubernetes.io/component: worker }
    includeSelectors: true
