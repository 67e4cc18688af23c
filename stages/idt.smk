# Improved dense trajectories.
rule idt_shard:
    input:
        plan.before("idt"),
    output:
        touch("idt/{shard}.done"),
    log:
        "../../logs/idt/{shard}.log",
    threads: plan.stage("idt").threads
    retries: 2
    resources:
        **plan.resources("idt"),
    shell:
        "{JOB} idt {wildcards.shard} {threads} > {log} 2>&1"


rule idt:
    input:
        plan.receipts("idt"),
    output:
        touch("idt.done"),
    log:
        "../../logs/idt/publish.log",
    localrule: True
    retries: 2
    shell:
        "{JOB} idt > {log} 2>&1"
