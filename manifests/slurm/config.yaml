# `hotpool run ... --profile slurm`. Partition and account are the `cluster` settings.
executor: slurm
jobs: 200
keep-going: true
# A receipt written on a compute node can take a while to show on a network file system.
latency-wait: 60
# sacct needs an accounting database, and the plugin misreads its "CANCELLED by USER".
slurm-status-command: squeue
# Each look at the queue that finds nothing finished adds 10 s, up to 180 s.
slurm-init-seconds-before-status-checks: 10
# With sbatch --wrap, a shell would expand a `$` in the run folder's path.
slurm-pass-command-as-script: true
