# The sidecar, written out by hand, for the ensemble `coord` of quickstart.yaml. The webhook never sees this pod, so it
# can be created while the operator is down. For the same reason the chart's PodMonitor does not select it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: by-hand
spec:
  replicas: 2
  selector:
    matchLabels: { app: by-hand }
  template:
    metadata:
      labels: { app: by-hand }
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: quorate
          image: localhost/quorate:dev
          # This makes it a sidecar: it starts before the app, and stops after it.
          restartPolicy: Always
          args: [sidecar]
          env:
            - name: QUORATE_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - { name: QUORATE_ENSEMBLE, value: 'coord:2281' }
            - { name: QUORATE_TLS_DIR, value: /etc/quorate/tls }
            - { name: QUORATE_ADMIN_LISTEN, value: '[::]:7401' }
          ports:
            - { name: quorate-admin, containerPort: 7401 }
          # Add no readiness or liveness probe, or an outage of the ensemble would take the app with it.
          startupProbe:
            httpGet: { path: /healthz, port: 7401 }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          resources:
            requests: { cpu: 20m, memory: 64Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: quorate-tls, mountPath: /etc/quorate/tls, readOnly: true }
      containers:
        - name: app
          # Your app goes here. This one takes turns at a lock.
          image: localhost/quorate:dev
          command: [sh, -c]
          args:
            - |
              trap exit TERM
              while true; do
                quorate run --lock by-hand --wait 1m -- sh -c 'echo "held with token $QUORATE_TOKEN"; sleep 2'
                sleep 1
              done
          env:
            - { name: QUORATE_URL, value: 'http://127.0.0.1:7400' }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      volumes:
        - name: quorate-tls
          secret: { secretName: coord-client-tls }
