# Table 3 of the paper, for a run of MPII Cooking with the `mpii` preset. Use `--metric mean_ap`.
- name: order 2, MaxExp and trajectories
  settings: {pooling.order: 2, pooling.size: 520}
  paper_metric: mean_ap
  paper:
    {split1: 75.7, split2: 82.5, split3: 79.4, split4: 75.1, split5: 75.7, split6: 76.8,
     split7: 75.9, mean: 77.3}
- name: order 3, MaxExp and trajectories
  settings: {pooling.order: 3, pooling.size: 60}
  paper_metric: mean_ap
  paper:
    {split1: 78.6, split2: 83.4, split3: 81.5, split4: 78.8, split5: 81.7, split6: 79.2,
     split7: 79.6, mean: 80.4}
