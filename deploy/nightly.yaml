# Measures two nodes of eight GPUs each night, and fails the Job if they have become slower. docs/kubernetes.md says
# what to change.
apiVersion: v1
kind: Service
metadata:
  name: busgauge-nightly
spec:
  # Gives each pod a name in DNS as soon as it has an address.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: busgauge-nightly
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: busgauge-nightly
spec:
  # Only the first pod writes, but all pods of a Job mount the same volumes.
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: busgauge-nightly
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 7
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: 2  # the number of nodes, as are parallelism and WORLD_SIZE
      parallelism: 2
      # A pod that fails is not tried again, and the others are left to finish their report.
      backoffLimitPerIndex: 0
      activeDeadlineSeconds: 3600
      template:
        metadata:
          labels:
            app.kubernetes.io/name: busgauge-nightly
        spec:
          subdomain: busgauge-nightly
          restartPolicy: Never
          automountServiceAccountToken: false
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists}
          containers:
            - name: busgauge
              image: busgauge:0.3.0
              # The first pod stores the result and compares it with earlier nights.
              command:
                - sh
                - -c
                - |
                  [ "$JOB_COMPLETION_INDEX" != 0 ] || set -- /usr/local/libexec/busgauge/nightly /store "$@"
                  exec "$@"
                - sh
              # The timeout also bounds the wait for a pod that is still pulling its image.
              args: [busgauge, run, --gpus-per-process, "8", --timeout, "300"]
              env:
                - {name: WORLD_SIZE, value: "2"}
                - name: JOB_NAME
                  valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}
                - {name: MASTER_ADDR, value: $(JOB_NAME)-0.busgauge-nightly}
                - {name: MASTER_PORT, value: "29500"}
                # Random, and the same for all pods of one Job.
                - name: BUSGAUGE_TOKEN
                  valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}}
                # So that the report names nodes and not pods.
                - name: BUSGAUGE_HOST
                  valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
              resources:
                limits:
                  nvidia.com/gpu: 8
                  # Add your cluster's RDMA resource, such as rdma/ib: 1. Without it NCCL falls back to TCP.
              securityContext:
                readOnlyRootFilesystem: true
                capabilities: {add: [IPC_LOCK]}
              volumeMounts:
                - {name: shm, mountPath: /dev/shm}
                - {name: tmp, mountPath: /tmp}
                - {name: store, mountPath: /store}
          volumes:
            - {name: shm, emptyDir: {medium: Memory}}
            - {name: tmp, emptyDir: {}}
            - {name: store, persistentVolumeClaim: {claimName: busgauge-nightly}}
