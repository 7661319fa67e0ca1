{{- $name := printf "%s-webhook" (include "quorate.name" .) -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "quorate.labels" . | nindent 4 }}
spec:
  selector: {{- include "quorate.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
---
# The operator keeps its CA and certificate in here, and fills in the caBundle below.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "quorate.labels" . | nindent 4 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "quorate.labels" . | nindent 4 }}
webhooks:
  - name: sidecar.quorate.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    # A labelled pod never starts without its sidecar, and no other pod waits for the operator.
    failurePolicy: Fail
    objectSelector:
      matchExpressions:
        - key: quorate.dev/ensemble
          operator: Exists
    {{- with .Values.watchNamespaces }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson . }}
    {{- end }}
    # Containers that later webhooks add get QUORATE_URL too.
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ quote .Release.Namespace }}
        path: /inject
