# Snakemake reads this beside the Snakefile, so that `snakemake --configfile FILE` needs no more.
cores: all
scheduler: greedy
