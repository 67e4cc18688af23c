# Bouts in long recordings. One pass of I3D gives a feature for every 8 frames, or 0.32 s.
task: timeline
video:
  short_side: 192
  crop: 192
  # A centre crop would miss what happens at the sides of an arena.
  region: full
windows:
  lengths: [8]
  rates: [1]
  stride: 8
flow:
  method: dis
  keep: false
i3d:
  streams: [rgb]
  mode: shared
  peaks: true
idt:
  enabled: false
timeline:
  second_order_weight: 0.3
  likeness: true
  borrow: true
  hysteresis: 0.4
  edge_share: 0.4
