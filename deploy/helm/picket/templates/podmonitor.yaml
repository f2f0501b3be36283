{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: picket
      app.kubernetes.io/instance: {{ quote .Release.Name }}
  podMetricsEndpoints:
    - {port: http, interval: 15s}
    - {port: https, interval: 15s, scheme: https, tlsConfig: {{ toJson .Values.podMonitor.tlsConfig }}}
{{- end }}
