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
