# While no replica serves the webhook, no labelled pod can be created.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "quorate.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "quorate.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "quorate.selector" . | nindent 6 }}
