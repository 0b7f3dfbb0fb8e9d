# Add `components: [public]` to ../kustomization.yaml, and whoever reaches the servers reads source, diffs and logs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: Deployment, name: portbot-server }
    patch: |
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --public }
