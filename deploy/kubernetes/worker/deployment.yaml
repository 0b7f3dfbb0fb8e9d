apiVersion: apps/v1
kind: Deployment
metadata:
  name: portbot-worker
spec:
  # No `replicas`: KEDA sets it.
  template:
    spec:
      # On SIGTERM a worker finishes its job and takes no other. Keep this above your longest job.
      terminationGracePeriodSeconds: 14400
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # The sandbox makes a user namespace and mounts in it, which the runtime's own two profiles forbid.
        # This is deploy/worker-seccomp.json, under /var/lib/kubelet/seccomp on each node.
        seccompProfile: { type: Localhost, localhostProfile: portbot/worker-seccomp.json }
        appArmorProfile: { type: Unconfined }
      containers:
        - name: worker
          image: portbot-worker
          args: [worker]
          env:
            - { name: PORTBOT_SERVER, value: "http://portbot:8087" }
            - { name: PORTBOT_TOKEN_FILE, value: /secrets/worker/token }
            - { name: PORTBOT_LOG_FORMAT, value: json }
          # Not a liveness probe: a restart would lose the build, and not bring a server back.
          readinessProbe:
            exec: { command: [portbot, health, --worker] }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "4", memory: 8Gi }
            # The processor limit also sets $JOBS.
            limits: { cpu: "4", memory: 8Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: worker-token, mountPath: /secrets/worker, readOnly: true }
            - { name: trees, mountPath: /var/lib/portbot }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: worker-token, secret: { secretName: portbot-worker } }
        - { name: trees, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
