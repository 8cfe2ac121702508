name: Quote A
gpu: h200-nvl
gpus_per_node: 8
nodes: 2
price: 620000
nvlink: {kind: bridge, domain: 4}
pcie: {generation: 5, lanes: 16, sockets: 2, cpu: amd, gpus_per_switch: 0, p2p: default}
network: {fabric: roce, nics_per_node: 2, gbps: 400, gpudirect: true}
