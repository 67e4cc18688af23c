# Scores, predictions and the report page.
rule report_shard:
    input:
        plan.before("report"),
    output:
        touch("report/{shard}.done"),
    log:
        "../../logs/report/{shard}.log",
    threads: plan.stage("report").threads
    retries: 2
    resources:
        **plan.resources("report"),
    shell:
        "{JOB} report {wildcards.shard} {threads} > {log} 2>&1"


rule report:
    input:
        plan.receipts("report"),
    output:
        touch("report.done"),
    log:
        "../../logs/report/publish.log",
    localrule: True
    retries: 2
    shell:
        "{JOB} report > {log} 2>&1"
