# Portbot's servers and three pools of workers. docs/containers.md says what the cluster needs first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: portbot

resources:
  - server
  - pools/amd64
  - pools/arm64
  - pools/batch
  - trigger-authentication.yaml

# The name gets a hash of the file, so a change replaces the servers one by one.
configMapGenerator:
  - name: portbot-config
    files: [portbot.toml]

images:
  - { name: portbot-server, newName: registry.example.org/portbot-server, newTag: 0.1.0 }
  - { name: portbot-worker, newName: registry.example.org/portbot-worker, newTag: 0.1.0 }
  - { name: portbot-worker-arm64, newName: registry.example.org/portbot-worker-arm64, newTag: 0.1.0 }
