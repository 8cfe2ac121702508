# Measures two nodes of eight GPUs under Kubeflow's MPI Operator. docs/kubernetes.md says what to change.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: busgauge-mpi
spec:
  slotsPerWorker: 8  # one rank for each GPU
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    cleanPodPolicy: Running
    backoffLimit: 0
    activeDeadlineSeconds: 3600
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: launcher
              image: busgauge:0.3.0
              # mpirun relays output in pieces, so a message could land inside a line of the result. The result
              # is therefore printed last.
              command: [sh, -c, 'exec 2>&1; "$@" >/tmp/run.jsonl; status=$?; cat /tmp/run.jsonl; exit $status', sh]
              # Without -np, mpirun fills every slot of the operator's host file. Pass NCCL's settings with -x.
              args: [mpirun, --allow-run-as-root, --bind-to, none, -x, LD_LIBRARY_PATH, busgauge, run, --out, "-"]
    Worker:
      replicas: 2  # the number of nodes
      template:
        spec:
          automountServiceAccountToken: false
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists}
          containers:
            - name: worker
              image: busgauge:0.3.0
              # So that the report names nodes and not pods. An SSH session does not inherit the pod's variables.
              command: [/usr/sbin/sshd, -De, -o, SetEnv=BUSGAUGE_HOST=$(NODE_NAME)]
              env:
                - name: NODE_NAME
                  valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
              readinessProbe:
                tcpSocket: {port: 22}
              resources:
                limits:
                  nvidia.com/gpu: 8
                  # Add your cluster's RDMA resource, such as rdma/ib: 1. Without it NCCL falls back to TCP.
              securityContext:
                capabilities: {add: [IPC_LOCK, SYS_CHROOT]}
              volumeMounts:
                - {name: shm, mountPath: /dev/shm}
          volumes:
            - {name: shm, emptyDir: {medium: Memory}}
