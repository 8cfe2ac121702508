# Made up for the example: the price and the power are not a vendor's.
name: 4 x H200 NVL
gpu: h200-nvl
gpus_per_node: 4
nvlink: {kind: bridge, domain: 4}
price: 140,000 EUR
power_w: 3400
