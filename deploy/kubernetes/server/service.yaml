apiVersion: v1
kind: Service
metadata:
  name: portbot
spec:
  ports:
    - { name: http, port: 8087, targetPort: http }
