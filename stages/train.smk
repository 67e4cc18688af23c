# Each fold's head, and its probabilities for every video.
rule train_shard:
    input:
        plan.before("train"),
    output:
        touch("train/{shard}.done"),
    log:
        "../../logs/train/{shard}.log",
    threads: plan.stage("train").threads
    retries: 2
    resources:
        **plan.resources("train"),
    shell:
        "{JOB} train {wildcards.shard} {threads} > {log} 2>&1"


rule train:
    input:
        plan.receipts("train"),
    output:
        touch("train.done"),
    log:
        "../../logs/train/publish.log",
    localrule: True
    retries: 2
    shell:
        "{JOB} train > {log} 2>&1"
