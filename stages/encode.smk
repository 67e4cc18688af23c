# Bags of words and Fisher vectors.
rule encode_shard:
    input:
        plan.before("encode"),
    output:
        touch("encode/{shard}.done"),
    log:
        "../../logs/encode/{shard}.log",
    threads: plan.stage("encode").threads
    retries: 2
    resources:
        **plan.resources("encode"),
    shell:
        "{JOB} encode {wildcards.shard} {threads} > {log} 2>&1"


rule encode:
    input:
        plan.receipts("encode"),
    output:
        touch("encode.done"),
    log:
        "../../logs/encode/publish.log",
    localrule: True
    retries: 2
    shell:
        "{JOB} encode > {log} 2>&1"
