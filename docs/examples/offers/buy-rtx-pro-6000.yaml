# Made up for the example: the price and the power are not a vendor's.
name: 4 x PRO 6000
gpu: rtx-pro-6000
gpus_per_node: 4
price: 55,000 EUR
power_w: 3200
