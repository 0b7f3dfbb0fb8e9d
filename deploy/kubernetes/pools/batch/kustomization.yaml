# A pod for each job, with `portbot worker --once`. Nothing is ever drained, and every build starts from nothing.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../worker, scaled-job.yaml]
patches:
  # The shared Deployment only lends its pod to the ScaledJob. `local-config` keeps it out of the output.
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: portbot-worker
        annotations: { config.kubernetes.io/local-config: "true" }
      spec:
        template:
          spec:
            restartPolicy: Never
            nodeSelector: { kubernetes.io/arch: amd64 }
            containers:
              - name: worker
                args: [worker, --once]
                env:
                  - { name: PORTBOT_WORKER_TARGETS, value: ppc64 }
  - patch: |
      apiVersion: keda.sh/v1alpha1
      kind: ScaledObject
      metadata: { name: portbot-worker }
      $patch: delete
replacements:
  - source: { kind: Deployment, fieldPath: spec.template }
    targets:
      - select: { kind: ScaledJob }
        fieldPaths: [spec.jobTargetRef.template]
        options: { create: true }
