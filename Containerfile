# An image for Kubernetes and Pyxis, made from the wheel in dist/. docs/kubernetes.md explains it.
#
#   scripts/package && docker build -f Containerfile -t busgauge:0.3.0 .
ARG BASE=docker.io/library/debian:bookworm-slim
FROM ${BASE}

# NCCL reaches RDMA NICs through libibverbs. Only an MPIJob needs Open MPI and SSH.
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      ibverbs-providers libcurl4 openmpi-bin openssh-client openssh-server python3-pip \
 && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_*

# The MPI Operator mounts a new key for each job, in a folder that all may write to. The image holds no key, so
# that one also serves as the host's.
RUN mkdir -p /run/sshd \
 && printf '%s\n' 'HostKey /root/.ssh/id_rsa' 'StrictModes no' 'PasswordAuthentication no' \
      >/etc/ssh/sshd_config.d/mpi-operator.conf \
 && printf '%s\n' 'StrictHostKeyChecking no' 'UserKnownHostsFile /dev/null' 'LogLevel ERROR' \
      >/etc/ssh/ssh_config.d/mpi-operator.conf

# Name the NCCL that your jobs use, such as nvidia-nccl-cu13==2.28.9. Only --gemm and replay need cuBLAS.
ARG LIBRARIES="nvidia-nccl-cu12 nvidia-cublas-cu12"
ENV PIP_BREAK_SYSTEM_PACKAGES=1 PIP_NO_CACHE_DIR=1
RUN pip install --only-binary :all: ${LIBRARIES}
RUN --mount=type=bind,source=dist,target=/dist pip install --no-index --find-links /dist busgauge

# The container runtime adds the driver. On GKE it goes into this folder.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
CMD ["busgauge", "run"]
