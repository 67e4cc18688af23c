# Tensor descriptors.
rule describe_shard:
    input:
        plan.before("describe"),
    output:
        touch("describe/{shard}.done"),
    log:
        "../../logs/describe/{shard}.log",
    threads: plan.stage("describe").threads
    retries: 2
    resources:
        **plan.resources("describe"),
    shell:
        "{JOB} describe {wildcards.shard} {threads} > {log} 2>&1"


rule describe:
    input:
        plan.receipts("describe"),
    output:
        touch("describe.done"),
    log:
        "../../logs/describe/publish.log",
    localrule: True
    retries: 2
    shell:
        "{JOB} describe > {log} 2>&1"
