# Dense two-stream features of untrimmed videos, for `hotpool export --npy`. Nothing is trained.
classify: false
windows:
  lengths: [16]
  rates: [1]
  stride: 4
flow:
  keep: false
i3d:
  streams: [rgb, flow]
idt:
  enabled: false
