# For a machine without a GPU: RGB only, one pass over each clip, and a small dictionary.
video:
  short_side: 182
  crop: 160
windows:
  rates: [1, 2]
flow:
  method: dis
i3d:
  streams: [rgb]
  mode: shared
  time_steps: true
idt:
  flow: dis
  short_side: 240
  max_trajectories: 4000
dictionary:
  words: 256
  components: 64
  sample: 30000
encode:
  size: 0
# The rest was chosen by cross-validation on the training clips of ten HMDB-51 classes.
adapt:
  pca: true
  weight: 0.2
  epochs: 5
  learning_rate: 0.002
pooling:
  features: steps
  feature_power: 0.5
head:
  solver: ridge
  c: 5
  layers: 1
  epochs: 12
  fisher_weight: 0.8
  words_weight: 0
