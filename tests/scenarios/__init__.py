"""Random scenarios, each run under profkeep and compared with its true counts.

A scenario is a way to build a small interpreter, the surroundings to run it in, and the steps that
it takes. Each counted call also adds itself to a ledger, a file that all processes map. So the true
count owes nothing to profkeep or to the compiler's runtime.

    scenario    what a scenario is, and its one line of text
    generator   draws scenarios from a seed
    rules       repairs steps that could not work where they stand
    model       what the steps must do: calls, statuses, and where .gcda files may go
    leaves      the sources of the counted functions
    workshop    builds each module once
    stage       lays out a folder with a shell script that runs the scenarios
    evidence    reads the ledgers, the report and the .gcda files afterwards
    excuses     the losses that a scenario justifies
    verdict     compares the evidence with the truth
    trial       stages, runs and judges a batch
    shrinker    finds the shortest form of a failure
    table       the summary

Starting profkeep costs more than a scenario, so a batch of scenarios with one build shares a run.
Each has its own copies of the modules, and its own slot of counted functions, so the one report
tells them apart. A batch that is not exact and complete is run again, one scenario at a time.

A staged folder needs only a shell and profkeep. It can be run on another machine, at the same path,
and be brought back for its verdict.
"""
