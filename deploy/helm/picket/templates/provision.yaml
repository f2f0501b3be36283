{{- with .Values.provision }}
{{- if .enabled }}
{{- $command := list "picket" "provision" "--no-save" (printf "--replicas=%v" .replicas) (printf "--stream-size=%v" .streamSize) (printf "--job-size=%v" .jobSize) }}
{{- with .clickhouseCluster }}
{{- $command = append $command (printf "--clickhouse-cluster=%s" .) }}
{{- end }}
{{- if not (has (toString .retention) (list "" "<nil>")) }}
{{- $command = append $command (printf "--retention=%v" .retention) }}
{{- end }}
{{- $job := dict "root" $ "name" "provision" "file" "admin" "command" $command "values" . }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "picket.metadata" $job | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  template:
    spec:
      restartPolicy: Never
      {{- include "picket.pod" $job | nindent 6 }}
{{- end }}
{{- end }}
