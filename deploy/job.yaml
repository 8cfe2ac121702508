# Measures two nodes of eight GPUs, with one pod on each and no MPI. docs/kubernetes.md says what to change.
apiVersion: v1
kind: Service
metadata:
  name: busgauge
spec:
  # Gives each pod a name in DNS as soon as it has an address.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: busgauge
---
apiVersion: batch/v1
kind: Job
metadata:
  name: busgauge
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
        app.kubernetes.io/name: busgauge
    spec:
      subdomain: busgauge
      restartPolicy: Never
      automountServiceAccountToken: false
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: busgauge
          image: busgauge:0.3.0
          # One stream, since the log of two can put a message inside a long line of the result.
          command: [sh, -c, 'exec "$@" 2>&1', sh]
          # The timeout also bounds the wait for a pod that is still pulling its image.
          args: [busgauge, run, --gpus-per-process, "8", --timeout, "300", --out, "-"]
          env:
            - {name: WORLD_SIZE, value: "2"}
            - name: JOB_NAME
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}
            - {name: MASTER_ADDR, value: $(JOB_NAME)-0.busgauge}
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
      volumes:
        - {name: shm, emptyDir: {medium: Memory}}
        - {name: tmp, emptyDir: {}}
