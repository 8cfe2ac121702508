like: lfm2
encoder: lfm2_vl
