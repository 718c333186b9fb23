# Audits the cluster that it runs in, once a day. The report is the pod's log, and the Job fails unless the audit passes.
# To record a snapshot instead, use: args: [snapshot, --cluster, --name, prod]
apiVersion: batch/v1
kind: CronJob
metadata:
  name: fluxaudit
  namespace: fluxaudit
spec:
  schedule: "17 6 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 900
      template:
        spec:
          serviceAccountName: fluxaudit
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: fluxaudit
              # An image of your own that has the binary on its PATH.
              image: registry.example.com/fluxaudit:0.1.0
              command: [fluxaudit]
              args: [audit, --cluster, --format, json]
              resources:
                requests: {cpu: 100m, memory: 128Mi}
                limits: {memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
