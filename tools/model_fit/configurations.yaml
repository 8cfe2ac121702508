# The published configurations behind the cost model, by their system_id in the corpus's curves/systems.csv.
# The descriptions are model-labelled, from that file's columns and notes alone.
#
# use:
#   scored   grade A or B, not reported faulty, and described well enough: the source settles the GPU, the links
#            between GPUs, the NICs' count and rate and, over PCIe, either the transport or the CPU and layout.
#            Fitted, and scored with its machine left out.
#   loose    the same, but one of those facts is missing or inferred. Fitted, and scored apart.
#   sound    reported as slow because of a default, on sound hardware that a system file can describe.
#            Fitted and graded, not scored.
#   faulty   reported as faulty. Graded only; `known_cause` says whether the source settles why.
# gpus: the local GPUs in use on each node, where not all are.

machines:
  - machine: aicr-rtx-pro-6000
    class: pcie
    rows:
      - {id: rtxpro6000_aicr_2x_1socket_p2p, use: scored, gpus: [0, 1], system: &aicr_p2p {gpu: rtx-pro-6000, gpus_per_node: 8, pcie: {sockets: 2, cpu: amd, gpus_per_switch: 0, p2p: on}}}
      - {id: rtxpro6000_aicr_2x_1socket_default, use: scored, gpus: [0, 1], system: &aicr {gpu: rtx-pro-6000, gpus_per_node: 8, pcie: &aicr_pcie {sockets: 2, cpu: amd, gpus_per_switch: 0}}}
      - {id: rtxpro6000_aicr_2x_2socket_p2p, use: scored, gpus: [0, 4], system: *aicr_p2p}
      - {id: rtxpro6000_aicr_4x_1socket_p2p, use: scored, gpus: [0, 1, 2, 3], system: *aicr_p2p}
      - {id: rtxpro6000_aicr_4x_socket1_p2p, use: scored, gpus: [4, 5, 6, 7], system: *aicr_p2p}
      - {id: rtxpro6000_aicr_4x_2socket_p2p, use: scored, gpus: [0, 1, 4, 5], system: *aicr_p2p}
      - {id: rtxpro6000_aicr_4x_1socket_default, use: sound, known_cause: true, gpus: [0, 1, 2, 3], system: *aicr}
      - {id: rtxpro6000_aicr_8x_2socket_default, use: scored, system: *aicr}
      - {id: rtxpro6000_aicr_8x_2socket_default_mpi, use: scored, system: *aicr}
  - machine: aicr-rtx-pro-6000
    class: network
    rows:
      - {id: rtxpro6000_aicr_2n8g_ib, use: scored, system: {gpu: rtx-pro-6000, gpus_per_node: 8, nodes: 2, pcie: *aicr_pcie, network: &aicr_network {fabric: infiniband, nics_per_node: 2, gbps: 400}}}
      - {id: rtxpro6000_aicr_4n8g_ib, use: scored, system: {gpu: rtx-pro-6000, gpus_per_node: 8, nodes: 4, pcie: *aicr_pcie, network: *aicr_network}}
      - {id: rtxpro6000_aicr_8n8g_ib, use: scored, system: {gpu: rtx-pro-6000, gpus_per_node: 8, nodes: 8, pcie: *aicr_pcie, network: *aicr_network}}
  - machine: wrx90-rtx-pro-6000
    class: pcie
    rows:
      - {id: rtxpro6000_wrx90_8x_2switch_separate_roots, use: scored, system: &wrx90 {gpu: rtx-pro-6000, gpus_per_node: 8, pcie: {sockets: 1, cpu: amd, gpus_per_switch: 4, p2p: on}}}
      - {id: rtxpro6000_wrx90_8x_2switch_shared_root, use: scored, system: *wrx90}
  - machine: aic-rtx-pro-6000
    class: pcie
    rows:
      - {id: rtxpro6000_aic_2x, use: loose, gpus: [0, 1], system: &aic_rtx {gpu: rtx-pro-6000, gpus_per_node: 8}}
      - {id: rtxpro6000_aic_4x, use: loose, gpus: [0, 1, 2, 3], system: *aic_rtx}
      - {id: rtxpro6000_aic_8x, use: loose, system: *aic_rtx}
  - machine: aic-l40s
    class: pcie
    rows:
      - {id: l40s_aic_2x, use: loose, gpus: [0, 1], system: &aic_l40s {gpu: l40s, gpus_per_node: 8}}
      - {id: l40s_aic_4x, use: loose, gpus: [0, 1, 2, 3], system: *aic_l40s}
      - {id: l40s_aic_8x, use: loose, system: *aic_l40s}
  - machine: genoa-rtx-5090
    class: pcie
    rows:
      - {id: rtx5090_4x, use: scored, system: {gpu: rtx-5090, gpus_per_node: 4, pcie: {cpu: amd}}}
  - machine: patched-rtx-4090
    class: pcie
    rows:
      - {id: rtx4090_4x_p2p, use: scored, gpus: [0, 1, 2, 3], system: {gpu: rtx-4090, gpus_per_node: 8, pcie: {p2p: on}}}
  - machine: tinybox-rtx-4090
    class: pcie
    rows:
      - {id: rtx4090_tinybox_6x_p2p, use: scored, system: {gpu: rtx-4090, gpus_per_node: 6, pcie: {p2p: on}}}
  - machine: staged-rtx-4090
    class: pcie
    rows:
      - {id: rtx4090_6x_nop2p_slow, use: faulty, known_cause: true, system: {gpu: rtx-4090, gpus_per_node: 6, pcie: {sockets: 2, p2p: off}}}

  - machine: slow-h100-pcie
    class: bridge
    rows:
      - {id: h100pcie_2x_bridge_slow, use: faulty, known_cause: false, system: {gpu: h100-pcie, gpus_per_node: 2, nvlink: bridge}}
  - machine: azure-h100-nvl
    class: bridge
    rows:
      - {id: h100nvl_vidur_2x, use: scored, gpus: [0, 1], system: &vidur {gpu: h100-nvl, gpus_per_node: 4, nvlink: {kind: bridge, domain: 2}}}
      - {id: h100nvl_vidur_4x, use: scored, system: *vidur}
  - machine: azure-a100-pcie
    class: bridge
    rows:
      - {id: a100pcie_azure_4x, use: scored, system: {gpu: a100-pcie, gpus_per_node: 4, nvlink: {kind: bridge, domain: 2}, pcie: {sockets: 2}}}
  - machine: xeon-rtx-a6000
    class: bridge
    rows:
      - {id: a6000_pairs_4x, use: scored, system: {gpu: rtx-a6000, gpus_per_node: 4, nvlink: {kind: bridge, domain: 2}, pcie: {sockets: 2, cpu: intel}}}
  # Not in curves.csv: all_reduce bus GB/s by size, from the corpus's topologies/logs/ (github.com/Czyszka/nanoserve-mini).
  - machine: xeon-h200-nvl
    class: bridge
    rows:
      - {id: h200nvl_one_domain, use: scored, gpus: [0, 1, 2, 3], all_reduce: {8M: 185, 64M: 293, 512M: 333}, system: &h200_nvl {gpu: h200-nvl, gpus_per_node: 8, nvlink: {kind: bridge, domain: 4}, pcie: {sockets: 2, cpu: intel, gpus_per_switch: 2}}}
      - {id: h200nvl_across_domains, use: scored, gpus: [0, 1, 4, 5], all_reduce: {8M: 24.8, 64M: 31.3, 512M: 30.4}, system: *h200_nvl}

  - machine: aic-a100
    class: nvswitch
    rows:
      - {id: a100_aic_2x, use: scored, gpus: [0, 1], system: &a100 {gpu: a100-sxm, gpus_per_node: 8}}
      - {id: a100_aic_4x, use: scored, gpus: [0, 1, 2, 3], system: *a100}
      - {id: a100_aic_8x, use: scored, system: *a100}
  - machine: aic-h100
    class: nvswitch
    rows:
      - {id: h100_aic_2x, use: scored, gpus: [0, 1], system: &h100 {gpu: h100-sxm, gpus_per_node: 8}}
      - {id: h100_aic_4x, use: scored, gpus: [0, 1, 2, 3], system: *h100}
      - {id: h100_aic_8x, use: scored, system: *h100}
  - machine: aic-h200
    class: nvswitch
    rows:
      - {id: h200_aic_2x, use: scored, gpus: [0, 1], system: &h200 {gpu: h200-sxm, gpus_per_node: 8}}
      - {id: h200_aic_4x, use: scored, gpus: [0, 1, 2, 3], system: *h200}
      - {id: h200_aic_8x, use: scored, system: *h200}
  - machine: aic-b200
    class: nvswitch
    rows:
      - {id: b200_aic_2x, use: scored, gpus: [0, 1], system: &b200 {gpu: b200, gpus_per_node: 8}}
      - {id: b200_aic_4x, use: scored, gpus: [0, 1, 2, 3], system: *b200}
      - {id: b200_aic_8x, use: scored, system: *b200}
  - machine: aic-b300
    class: nvswitch
    rows:
      - {id: b300_aic_2x, use: scored, gpus: [0, 1], system: &b300 {gpu: b300, gpus_per_node: 8}}
      - {id: b300_aic_4x, use: scored, gpus: [0, 1, 2, 3], system: *b300}
      - {id: b300_aic_8x, use: scored, system: *b300}
  - machine: lambda-h100
    class: nvswitch
    rows:
      - {id: h100_lambda_1n2g, use: scored, gpus: [0, 1], system: *h100}

  - machine: lambda-h100
    class: network
    rows:
      - {id: h100_lambda_2n1g_ib, use: scored, gpus: [0], system: &lambda {gpu: h100-sxm, gpus_per_node: 8, nodes: 2, network: &ndr {fabric: infiniband, nics_per_node: 8, gbps: 400}}}
      - {id: h100_lambda_2n2g_ib, use: scored, gpus: [0, 1], system: *lambda}
      - {id: h100_lambda_2n4g_ib, use: scored, gpus: [0, 1, 2, 3], system: *lambda}
      - {id: h100_lambda_2n8g_ib, use: scored, system: *lambda}
  - machine: aws-g7e
    class: network
    rows:
      - {id: rtxpro6000_g7e_2n1g_efa, use: scored, system: {gpu: rtx-pro-6000, gpus_per_node: 1, nodes: 2, network: {fabric: efa, nics_per_node: 1, gbps: 100, gpudirect: false}}}
  - machine: jitllm-gb10
    class: network
    rows:
      - {id: gb10_2n_jitllm, use: scored, system: &sparks {gpu: gb10, gpus_per_node: 1, nodes: 2, network: {fabric: roce, nics_per_node: 1, gbps: 200}}}
  - machine: playbook-gb10
    class: network
    rows:
      - {id: gb10_2n_pr103_mtu9000, use: scored, system: *sparks}
  - machine: dell-gb10
    class: network
    rows:
      - {id: gb10_2n_dell, use: scored, system: *sparks}
  - machine: ring-gb10
    class: network
    rows:
      - {id: gb10_3n_ring, use: scored, system: {gpu: gb10, gpus_per_node: 1, nodes: 3, network: {fabric: roce, nics_per_node: 2, gbps: 200}}}
      - {id: gb10_2n_of_ring, use: scored, system: *sparks}
  - machine: slow-gb10
    class: network
    rows:
      - {id: gb10_2n_slow, use: faulty, known_cause: false, system: *sparks}
  - machine: r760xa-l40s
    class: network
    rows:
      - {id: l40s_2n1g_roce, use: loose, gpus: [0], system: &r760xa {gpu: l40s, gpus_per_node: 2, nodes: 2, pcie: {cpu: intel, gpus_per_switch: 0}, network: {fabric: roce, nics_per_node: 1, gbps: 200}}}
      - {id: l40s_2n2g_roce, use: loose, system: *r760xa}
  - machine: moc-h100
    class: network
    rows:
      - {id: h100_2n1g_roce_nogdr, use: faulty, known_cause: false, system: {gpu: h100-sxm, gpus_per_node: 1, nodes: 2, network: {fabric: roce, nics_per_node: 1, gbps: 400}}}
  - machine: leaf-h100
    class: network
    rows:
      - {id: h100_2n8g_roce_fixed, use: scored, system: &leaf {gpu: h100-sxm, gpus_per_node: 8, nodes: 2, network: &roce {fabric: roce, nics_per_node: 8, gbps: 400}}}
      - {id: h100_2n8g_roce_acs_on_default, use: faulty, known_cause: true, system: *leaf}
      - {id: h100_2n8g_roce_acs_on_tuned, use: faulty, known_cause: true, system: *leaf}
      - {id: h100_2n8g_roce_acs_on_nogdr, use: faulty, known_cause: true, system: *leaf}
      - {id: h100_2n8g_roce_split_qps, use: faulty, known_cause: true, system: *leaf}
  - machine: gke-b200
    class: network
    rows:
      - {id: b200_a4_2n8g_roce, use: scored, system: {gpu: b200, gpus_per_node: 8, nodes: 2, network: *roce}}
      - {id: b200_a4_2n1g_roce, use: scored, system: {gpu: b200, gpus_per_node: 1, nodes: 2, network: {fabric: roce, nics_per_node: 2, gbps: 400}}}
  - machine: gke-h200
    class: network
    rows:
      - {id: h200_gke_2n1g_roce, use: scored, system: {gpu: h200-sxm, gpus_per_node: 1, nodes: 2, network: {fabric: roce, nics_per_node: 1, gbps: 400}}}
  - machine: oci-a100
    class: network
    rows:
      - {id: a100_oci_2n8g_roce, use: scored, system: {gpu: a100-sxm-40gb, gpus_per_node: 8, nodes: 2, network: {fabric: roce, nics_per_node: 16, gbps: 100}}}
  # The source omits the NICs. Two of 200 Gb/s are the site's specification; Slingshot is described as RoCE.
  - machine: polaris-a100
    class: network
    rows:
      - {id: a100_polaris_2n4g_slingshot, use: loose, system: &polaris {gpu: a100-sxm-40gb, gpus_per_node: 4, nodes: 2, nvlink: {kind: bridge, domain: 4}, pcie: {sockets: 1, cpu: amd, gpus_per_switch: 0}, network: {fabric: roce, nics_per_node: 2, gbps: 200, gpudirect: true}}}
      - {id: a100_polaris_2n4g_tcp, use: faulty, known_cause: true, system: *polaris}
  - machine: r7525-a100
    class: network
    rows:
      - {id: a100pcie_2n1g_ib_nps1, use: faulty, known_cause: true, system: {gpu: a100-pcie-40gb, gpus_per_node: 1, nodes: 2, pcie: {cpu: amd}, network: {fabric: infiniband, nics_per_node: 1, gbps: 200, gpudirect: true}}}
  - machine: mit-b200
    class: network
    rows:
      - {id: b200_mit_2n8g_ib, use: scored, system: &b200_pair {gpu: b200, gpus_per_node: 8, nodes: 2, network: *ndr}}
  - machine: aicr-b200
    class: network
    rows:
      - {id: b200_aicr_2n8g_ib_slow, use: faulty, known_cause: true, system: *b200_pair}
  # The source omits the network; 400 Gb/s a GPU is inferred from its note that one GPU a node reaches 48.9 GB/s.
  - machine: ten-node-h100
    class: network
    rows:
      - {id: h100_10n1g, use: loose, gpus: [0], system: &ten {gpu: h100-sxm, gpus_per_node: 8, nodes: 10, network: *ndr}}
      - {id: h100_10n2g, use: loose, gpus: [0, 1], system: *ten}
      - {id: h100_10n4g, use: loose, gpus: [0, 1, 2, 3], system: *ten}
      - {id: h100_10n8g, use: loose, system: *ten}
  - machine: aws-p4de
    class: network
    rows:
      - {id: a100_p4de_2n8g_efa, use: scored, system: {gpu: a100-sxm, gpus_per_node: 8, nodes: 2, network: &efa {fabric: efa, nics_per_node: 4, gbps: 100}}}
  - machine: aws-p4d
    class: network
    rows:
      - {id: a100_p4d_2n8g_efa, use: scored, system: {gpu: a100-sxm-40gb, gpus_per_node: 8, nodes: 2, network: *efa}}
  - machine: aws-p5
    class: network
    rows:
      - {id: h100_p5_2n8g_efa, use: scored, system: {gpu: h100-sxm, gpus_per_node: 8, nodes: 2, network: {fabric: efa, nics_per_node: 32, gbps: 100}}}

# Every other row of grade A or B. Grade C rows are left out unless they are listed above as faulty.
excluded:
  rtxpro6000_aicr_8x_2socket_p2p: the corpus calls it suspect; the node collapses to 0.04 GB/s in another test
  gb10_2n_jitllm_one_device: uses half of its NIC on purpose, which a system file cannot say
  a6000_pairs_2n4g_tcp: link speed not published
  a6000_pairs_2n4g_rdma: fabric and link speed not published
