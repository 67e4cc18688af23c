"""Planning a run, and the jobs that Snakemake starts. The store decides what is stale."""
