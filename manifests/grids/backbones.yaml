# For a run with the `accurate` preset: a baseline, each backbone alone, and the parts together.
# The head does not read the adapt stage, so the rows leave it out.
- name: "baseline: mean of RGB I3D, logistic regression"
  settings:
    adapt.enabled: false
    hub.models: []
    idt.enabled: false
    head.solver: logistic
    head.descriptor_weight: 0
    head.mean_weight: 1
    head.whole_clip_weight: 0
  choose: {head.c: [10, 100, 1000]}
  tasks: [classify, multilabel]
- name: RGB I3D
  settings: {adapt.enabled: false, idt.enabled: false, hub.models: []}
- name: X-CLIP
  settings:
    adapt.enabled: false
    idt.enabled: false
    i3d.streams: []
    hub.models: [microsoft/xclip-base-patch32]
- name: SigLIP 2
  settings:
    adapt.enabled: false
    idt.enabled: false
    i3d.streams: []
    hub.models: [google/siglip2-base-patch16-224]
- name: no mirror images
  settings: {adapt.enabled: false, encode.mirror: false}
- name: as run
  settings: {adapt.enabled: false}
