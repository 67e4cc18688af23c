# snakemake --configfile FILE, where FILE has `input`, `out`, and perhaps `preset` and settings.
# The plan holds only what the cache lacks. In each stage, STAGE_shard computes a batch of it,
# and STAGE publishes the result: name STAGE as a target, or in --until and --forcerun.
from hotpool.workflow.snakefile import JOB, Invocation

invocation = Invocation(config)
plan = invocation.plan


workdir: plan.folder


wildcard_constraints:
    shard=r"\d+",


rule all:
    input:
        plan.targets(),
    default_target: True
    localrule: True


include: "stages/decode.smk"
include: "stages/boxes.smk"
include: "stages/flow.smk"
include: "stages/i3d.smk"
include: "stages/idt.smk"
include: "stages/dictionary.smk"
include: "stages/encode.smk"
include: "stages/adapt.smk"
include: "stages/describe.smk"
include: "stages/train.smk"
include: "stages/report.smk"


onstart:
    invocation.start()


onsuccess:
    invocation.succeed()


onerror:
    invocation.fail()
