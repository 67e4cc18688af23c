# snakemake --configfile FILE, where FILE has `input`, `out`, and perhaps `preset` and settings.
# The plan holds only what the cache lacks. In each stage, STAGE_shard computes a batch of it,
# and STAGE publishes the result: name STAGE as a target, or in --until and --forcerun.
from hotpool.scheduling.job import publish
from hotpool.scheduling.rules import find_supervisor

supervisor, end = find_supervisor(config)
plan = supervisor.plan
if plan.gpus:
    workflow.register_resource("gpu", plan.gpus)
for resource, count in plan.job_limits().items():
    workflow.register_resource(resource, count)
if plan.cores:
    # Given --jobs beside --cores, Snakemake would stop counting cores.
    workflow.register_resource("_cores", plan.cores)
    workflow.register_resource("_nodes", None)


workdir: plan.folder


rule all:
    input:
        [f"{name}.done" for name in plan.stages],
    default_target: True
    localrule: True


include: "stages/stage.smk"


onstart:
    supervisor.start()


onsuccess:
    supervisor.snakemake_succeeded = True
    end()


onerror:
    end()
