# `accurate` with two V-JEPA 2 models and I3D's flow stream. Its accuracy is not measured.
preset: accurate
flow:
  method: tvl1
i3d:
  streams: [rgb, flow]
hub:
  models:
    - microsoft/xclip-base-patch32
    - google/siglip2-base-patch16-224
    - facebook/vjepa2-vitl-fpc16-256-ssv2
    - facebook/vjepa2-vitl-fpc64-256
  light: [facebook/vjepa2-vitl-fpc16-256-ssv2]
