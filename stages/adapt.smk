# The sub-streams and attention of each fold, and their features.
rule adapt_shard:
    input:
        plan.before("adapt"),
    output:
        touch("adapt/{shard}.done"),
    log:
        "../../logs/adapt/{shard}.log",
    threads: plan.stage("adapt").threads
    retries: 2
    resources:
        **plan.resources("adapt"),
    shell:
        "{JOB} adapt {wildcards.shard} {threads} > {log} 2>&1"


rule adapt:
    input:
        plan.receipts("adapt"),
    output:
        touch("adapt.done"),
    log:
        "../../logs/adapt/publish.log",
    localrule: True
    retries: 2
    shell:
        "{JOB} adapt > {log} 2>&1"
