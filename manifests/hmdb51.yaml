# The paper's settings for HMDB-51, with second-order pooling.
windows:
  lengths: [48, 64, 80, 96]
  rates: [1, 2, 3]
boxes:
  enabled: true
flow:
  method: tvl1
i3d:
  streams: [rgb, flow]
  mode: exact
# The paper also trains each sub-stream's last inception block. `adapt.finetune: true` does so,
# from a cache of about 140 GB for HMDB-51.
adapt:
  finetune: false
  epochs: 50
# The size is the default for the order, which is the paper's: 400, or 80 at order 3.
pooling:
  features: logits
  order: 2
  operator: sigme
  normalize: kappa
head:
  layers: 2
  epochs: 50
  # The paper gives no scale for the head's input. At length 1, its learning rate is too low to
  # fit a few hundred videos in 50 epochs.
  descriptor_weight: 10
  fisher_weight: 10
  words_weight: 10
  whole_clip_weight: 10
