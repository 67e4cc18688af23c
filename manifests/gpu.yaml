# The default with a GPU: the paper's two streams and windows, learned as in `laptop`.
preset: laptop
video:
  short_side: 256
  crop: 224
windows:
  rates: [1, 2, 3]
flow:
  method: tvl1
i3d:
  streams: [rgb, flow]
