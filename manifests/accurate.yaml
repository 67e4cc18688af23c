# I3D, X-CLIP, SigLIP 2 and trajectories, combined. With a GPU it means `accurate-gpu`.
preset: laptop
video:
  short_side: 256
  crop: 224
hub:
  models:
    - microsoft/xclip-base-patch32
    - google/siglip2-base-patch16-224
encode:
  mirror: true
head:
  solver: parts
