# Snakemake reads this beside the Snakefile, so that `snakemake --configfile FILE` needs no more.
cores: all
scheduler: greedy
# hotpool locks the run folder itself, and Snakemake's lock fails on a path with {1} in it.
nolock: true
