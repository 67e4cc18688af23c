# PCA, k-means and a GMM on each fold's training trajectories.
rule dictionary_shard:
    input:
        plan.before("dictionary"),
    output:
        touch("dictionary/{shard}.done"),
    log:
        "../../logs/dictionary/{shard}.log",
    threads: plan.stage("dictionary").threads
    retries: 2
    resources:
        **plan.resources("dictionary"),
    shell:
        "{JOB} dictionary {wildcards.shard} {threads} > {log} 2>&1"


rule dictionary:
    input:
        plan.receipts("dictionary"),
    output:
        touch("dictionary.done"),
    log:
        "../../logs/dictionary/publish.log",
    localrule: True
    retries: 2
    shell:
        "{JOB} dictionary > {log} 2>&1"
