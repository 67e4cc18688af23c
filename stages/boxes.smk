# Person boxes, from files or a detector.
rule boxes_shard:
    input:
        plan.before("boxes"),
    output:
        touch("boxes/{shard}.done"),
    log:
        "../../logs/boxes/{shard}.log",
    threads: plan.stage("boxes").threads
    retries: 2
    resources:
        **plan.resources("boxes"),
    shell:
        "{JOB} boxes {wildcards.shard} {threads} > {log} 2>&1"


rule boxes:
    input:
        plan.receipts("boxes"),
    output:
        touch("boxes.done"),
    log:
        "../../logs/boxes/publish.log",
    localrule: True
    retries: 2
    shell:
        "{JOB} boxes > {log} 2>&1"
