# Workers on arm64 nodes, which run aarch64 without an emulator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../worker]
nameSuffix: -arm64
labels:
  - pairs: { app.kubernetes.io/instance: arm64 }
    includeSelectors: true
images:
  - { name: portbot-worker, newName: portbot-worker-arm64 }
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: portbot-worker }
      spec:
        template:
          spec:
            nodeSelector: { kubernetes.io/arch: arm64 }
            containers:
              - name: worker
                env:
                  - { name: PORTBOT_WORKER_TARGETS, value: "aarch64" }
  - target: { kind: ScaledObject }
    patch: |
      - op: replace
        path: /spec/triggers/0/metadata/url
        value: http://portbot.portbot.svc:8087/api/v1/queue?target=aarch64
