# Servers hold only caches. What matters is in PostgreSQL and S3.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: portbot-server
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  # A new server clones upstream before it is ready.
  progressDeadlineSeconds: 7200
  template:
    spec:
      automountServiceAccountToken: false
      # The Service would add variables that start with PORTBOT_, as the settings do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: portbot, app.kubernetes.io/component: server }
      # The architecture that the image was built for.
      nodeSelector: { kubernetes.io/arch: amd64 }
      containers:
        - name: server
          image: portbot-server
          args: [serve]
          env:
            - { name: PORTBOT_DATABASE_FILE, value: /secrets/server/database-url }
            - { name: PORTBOT_ADMIN_TOKEN_FILE, value: /secrets/server/admin-token }
            - { name: PORTBOT_WORKER_TOKEN_FILE, value: /secrets/worker/token }
            # For `kubectl exec ... -- portbot ...`.
            - { name: PORTBOT_TOKEN_FILE, value: /secrets/server/admin-token }
            - { name: PORTBOT_LOG_FORMAT, value: json }
          envFrom:
            # PORTBOT_LOG_STORE and the AWS_* variables.
            - secretRef: { name: portbot-s3 }
          ports:
            - { name: http, containerPort: 8087 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            # Migrations run first.
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Requests still arrive until every node has dropped the pod from the Service.
            preStop:
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/portbot, readOnly: true }
            - { name: server-secrets, mountPath: /secrets/server, readOnly: true }
            - { name: worker-token, mountPath: /secrets/worker, readOnly: true }
            - { name: mirrors, mountPath: /var/lib/portbot }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: portbot-config } }
        - { name: server-secrets, secret: { secretName: portbot-server } }
        - { name: worker-token, secret: { secretName: portbot-worker } }
        - { name: mirrors, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
