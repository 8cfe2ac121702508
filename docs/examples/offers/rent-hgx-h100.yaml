# Made up for the example: the price is not a provider's.
name: Cloud 8 x H100
gpu: h100-sxm
network: {fabric: infiniband, nics_per_node: 8, gbps: 400}
price_per_hour: 20 EUR
