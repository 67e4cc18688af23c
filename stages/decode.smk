# Check every video, and record its frames, timing, size and rotation.
rule decode_shard:
    input:
        plan.before("decode"),
    output:
        touch("decode/{shard}.done"),
    log:
        "../../logs/decode/{shard}.log",
    threads: plan.stage("decode").threads
    retries: 2
    resources:
        **plan.resources("decode"),
    shell:
        "{JOB} decode {wildcards.shard} {threads} > {log} 2>&1"


rule decode:
    input:
        plan.receipts("decode"),
    output:
        touch("decode.done"),
    log:
        "../../logs/decode/publish.log",
    localrule: True
    retries: 2
    shell:
        "{JOB} decode > {log} 2>&1"
