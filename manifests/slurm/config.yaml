# `hotpool run ... --profile slurm`. Partition and account are the `cluster` settings.
executor: slurm
jobs: 200
keep-going: true
# A receipt written on a compute node can take a while to show on a network file system.
latency-wait: 60
