# Table 2 of the paper, for a run of YUP++ with the `yup` preset.
- name: order 2, MaxExp
  settings: {pooling.order: 2, pooling.size: 160, idt.enabled: false}
  paper_metric: accuracy
  paper: {split_static: 92.52, split_moving: 82.03, split_mixed: 89.44, mean: 88.0}
- name: order 2, MaxExp and trajectories
  settings: {pooling.order: 2, pooling.size: 160, idt.enabled: true}
  paper_metric: accuracy
  paper: {split_static: 94.92, split_moving: 86.63, split_mixed: 96.02, mean: 92.5}
- name: order 3, MaxExp and trajectories
  settings: {pooling.order: 3, pooling.size: 60, idt.enabled: true}
  paper_metric: accuracy
  paper: {split_static: 95.36, split_moving: 86.90, split_mixed: 97.04, mean: 93.1}
