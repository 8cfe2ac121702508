# Made up for the example: the price and the power are not a vendor's.
name: HGX H200
gpu: h200-sxm
price: 290,000 EUR
power_w: 8500
