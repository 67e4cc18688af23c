# Table 1 of the paper, for a run of all of HMDB-51 with the `hmdb51` preset. What the paper calls
# MaxExp is SigmE. It gives no strengths, so the validation videos choose them.
- name: order 2, no normalisation
  settings: {pooling.order: 2, pooling.size: 400, pooling.operator: none, idt.enabled: false}
  paper_metric: accuracy
  paper: {split1: 76.2, split2: 75.3, split3: 76.7, mean: 76.1}
- name: order 2, heat diffusion
  settings: {pooling.order: 2, pooling.size: 400, pooling.operator: hdp, idt.enabled: false}
  choose: {pooling.strength: [0.003, 0.03]}
  paper_metric: accuracy
  paper: {split1: 81.4, split2: 78.8, split3: 80.1, mean: 80.1}
- name: order 2, MaxExp
  settings: {pooling.order: 2, pooling.size: 400, pooling.operator: sigme, idt.enabled: false}
  choose: {pooling.strength: [10, 100]}
  paper_metric: accuracy
  paper: {split1: 81.7, split2: 79.1, split3: 80.1, mean: 80.3}
- name: order 2, MaxExp and trajectories
  settings: {pooling.order: 2, pooling.size: 400, pooling.operator: sigme, idt.enabled: true}
  choose: {pooling.strength: [10, 100]}
  paper_metric: accuracy
  paper: {split1: 86.1, split2: 85.2, split3: 85.8, mean: 85.7}
- name: order 3, no normalisation
  settings: {pooling.order: 3, pooling.size: 80, pooling.operator: none, idt.enabled: false}
  paper_metric: accuracy
  paper: {split1: 75.4, split2: 74.0, split3: 75.0, mean: 74.8}
- name: order 3, heat diffusion
  settings: {pooling.order: 3, pooling.size: 80, pooling.operator: hdp, idt.enabled: false}
  choose: {pooling.strength: [0.003, 0.03]}
  paper_metric: accuracy
  paper: {split1: 81.8, split2: 79.6, split3: 81.3, mean: 80.9}
- name: order 3, MaxExp
  settings: {pooling.order: 3, pooling.size: 80, pooling.operator: sigme, idt.enabled: false}
  choose: {pooling.strength: [10, 100]}
  paper_metric: accuracy
  paper: {split1: 82.3, split2: 79.9, split3: 81.2, mean: 81.1}
- name: order 3, MaxExp and trajectories
  settings: {pooling.order: 3, pooling.size: 80, pooling.operator: sigme, idt.enabled: true}
  choose: {pooling.strength: [10, 100]}
  paper_metric: accuracy
  paper: {split1: 87.4, split2: 86.7, split3: 87.5, mean: 87.2}
