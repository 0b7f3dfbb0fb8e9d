# Workers on amd64 nodes, with cross compilers and QEMU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../worker]
nameSuffix: -amd64
labels:
  - pairs: { app.kubernetes.io/instance: amd64 }
    includeSelectors: true
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: portbot-worker }
      spec:
        template:
          spec:
            nodeSelector: { kubernetes.io/arch: amd64 }
            containers:
              - name: worker
                env:
                  - { name: PORTBOT_WORKER_TARGETS, value: "x87,ia32" }
  - target: { kind: ScaledObject }
    patch: |
      - op: replace
        path: /spec/triggers/0/metadata/url
        value: http://portbot.portbot.svc:8087/api/v1/queue?target=x87,ia32
