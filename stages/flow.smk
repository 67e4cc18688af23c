# Optical flow for the flow stream, in eight bits.
rule flow_shard:
    input:
        plan.before("flow"),
    output:
        touch("flow/{shard}.done"),
    log:
        "../../logs/flow/{shard}.log",
    threads: plan.stage("flow").threads
    retries: 2
    resources:
        **plan.resources("flow"),
    shell:
        "{JOB} flow {wildcards.shard} {threads} > {log} 2>&1"


rule flow:
    input:
        plan.receipts("flow"),
    output:
        touch("flow.done"),
    log:
        "../../logs/flow/publish.log",
    localrule: True
    retries: 2
    shell:
        "{JOB} flow > {log} 2>&1"
