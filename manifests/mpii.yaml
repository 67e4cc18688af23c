# The paper's settings for MPII Cooking, with second-order pooling.
# Crops around people, I3D features as auxiliary descriptors, and a head of one layer.
preset: hmdb51
video:
  region: person
windows:
  rates: [1, 2]
i3d:
  whole_clip: true
pooling:
  size: 520
head:
  layers: 1
  mean_weight: 10
