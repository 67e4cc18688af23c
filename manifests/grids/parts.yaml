# The default for a run whose head.solver is `parts`, which makes most choices by itself.
- name: as run
- name: "baseline: mean of the features, logistic regression"
  settings:
    idt.enabled: false
    head.solver: logistic
    head.descriptor_weight: 0
    head.mean_weight: 1
    head.whole_clip_weight: 0
  choose: {head.c: [10, 100, 1000]}
  tasks: [classify, multilabel]
- name: "baseline: mean of the features, ridge regression"
  settings:
    idt.enabled: false
    head.solver: ridge
    head.descriptor_weight: 0
    head.mean_weight: 1
    head.whole_clip_weight: 0
  choose: {head.c: [1, 10, 100]}
  tasks: [regress]
- {name: mean pooling only, settings: {head.poolings: [mean]}}
- {name: max pooling only, settings: {head.poolings: [max]}}
- {name: order 2 only, settings: {head.poolings: [order2]}}
- {name: no trajectories, settings: {idt.enabled: false}}
