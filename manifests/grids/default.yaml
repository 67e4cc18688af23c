# The run's own settings, a plain baseline, and one change at a time.
- name: as run
- name: "baseline: mean of I3D, logistic regression"
  settings:
    pooling.method: mean
    adapt.enabled: false
    idt.enabled: false
    head.solver: logistic
    head.descriptor_weight: 0
    head.mean_weight: 1
  choose: {head.c: [10, 100, 1000]}
- name: mean pooling
  settings: {pooling.method: mean}
