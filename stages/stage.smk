# Every stage has the same two rules. Which receipts a shard waits for is in the plan.
for name in plan.rules:
    stage = plan.stage(name)

    rule:
        name: f"{name}_shard"
        input:
            lambda wildcards, reads=stage.reads: reads[int(wildcards.shard)],
        output:
            touch(name + r"/{shard,\d+}.done"),
        log:
            "../../logs/" + name + "/{shard}.log",
        threads: stage.threads
        priority: plan.priority(name)
        retries: supervisor.retries
        resources:
            **plan.resources(name),
        run:
            supervisor.run_shard(rule, wildcards.shard, threads, log[0], resources.tmpdir)

    rule:
        name: name
        input:
            [f"{name}/{shard}.done" for shard in range(stage.shards)],
            [f"{other}.done" for other in stage.after],
        output:
            touch(f"{name}.done"),
        localrule: True
        # It only writes links, and must not take the place of a job.
        threads: 0
        run:
            publish(plan, rule)
