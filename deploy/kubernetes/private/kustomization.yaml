# Add `components: [private]` to ../kustomization.yaml, and reading needs a token. KEDA's is in the Secret portbot-keda.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [trigger-authentication.yaml]
patches:
  - target: { kind: Deployment, name: portbot-server }
    patch: |
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --private }
  - target: { group: keda.sh, kind: Scaled.* }
    patch: |
      - { op: add, path: /spec/triggers/0/metadata/authMode, value: bearer }
      - { op: add, path: /spec/triggers/0/authenticationRef, value: { name: portbot } }
