# Features of each window, from every configured backbone.
rule i3d_shard:
    input:
        plan.before("i3d"),
    output:
        touch("i3d/{shard}.done"),
    log:
        "../../logs/i3d/{shard}.log",
    threads: plan.stage("i3d").threads
    retries: 2
    resources:
        **plan.resources("i3d"),
    shell:
        "{JOB} i3d {wildcards.shard} {threads} > {log} 2>&1"


rule i3d:
    input:
        plan.receipts("i3d"),
    output:
        touch("i3d.done"),
    log:
        "../../logs/i3d/publish.log",
    localrule: True
    retries: 2
    shell:
        "{JOB} i3d > {log} 2>&1"
