{{- range $name, $port := dict "dispatcher" 7420 "recorder" 7421 }}
{{- $service := dict "root" $ "name" $name "file" $name "port" $port "served" true "values" (get $.Values $name) "command" (list $name (printf "--listen=:%d" $port)) }}
{{- include "picket.deployment" $service }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "picket.metadata" $service | nindent 2 }}
spec:
  selector:
    {{- include "picket.selector" $service | nindent 4 }}
  ports:
    - {name: api, port: {{ $port }}}
{{- end }}
