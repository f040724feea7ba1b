"""Random programs that fork and die, and whose reports must equal their own record of what ran.

Each statement, function entry and branch outcome of a program has a number, its slot, and appends
that to a log in shared memory. So the truth owes nothing to profkeep or to any compiler's counters.

    program     a program's lines, and the slots that give the true count of each
    dialects    how C, C++ and Rust spell each construct
    generator   draws a program from a seed
    workshop    builds a batch of programs into one binary, and keeps it for later runs
    ledger      reads the logs, which tests/programs/lines/recorder.c writes
    endings     draws where and how a program ends
    readers     the counts that profkeep, llvm-cov and gcov show
    verdict     compares counts with the record
    trial       rehearses, runs and judges a batch
    table       the summary, and the account of a failure

A batch shares one binary, one `profkeep run` and one report. Each program has functions of its own.

A batch is first rehearsed without profkeep: no fork succeeds and nothing dies. That gives the path
on which to choose each ending, and shows what the stock tool says of an undisturbed run. With gcov
files, an item is judged only if the stock tool lists it and has it right there. With source-based
coverage every item is judged, but for the kinds in `verdict.STOCK_IS_WRONG`.
"""
