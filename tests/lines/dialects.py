"""How C, C++ and Rust spell each construct. The values are templates for str.format()."""
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Dialect:
    suffix: str
    prelude: str
    table: str
    # By a function's style. An "entry" can be a program's or a thread's first function.
    headers: dict[str, str]
    local: str
    inline: str
    inline_test: str
    condition: str
    choice: str
    own_ends: tuple[str, ...]
    forks: tuple[str, ...]
    # The statements that only this language has.
    extras: tuple[str, ...]


C = Dialect(
    suffix="c",
    prelude="""\
#include <stdlib.h>
#include <unistd.h>
#include "recorder.h"
#define BOTH(first, second) do { first; second; } while (0)
#define WHEN(test, action) do { if (test) action; } while (0)
""",
    table="int (*const programs[])(int) = {{{names}}};",
    headers={"entry": "static int {name}(int d)",
             "plain": "static int {name}(int d)",
             "global": "int {name}(int d)",
             "small": "static inline int {name}(int d)",
             "apart": "__attribute__((noinline)) static int {name}(int d)"},
    local="int x = value({slot}, d);",
    inline="*cursor++ = {slot}; *target = x;",
    inline_test="(*cursor++ = {slot}, *target = x, dice & {mask})",
    condition="({test})",
    choice="{test} ? {first} : {second}",
    own_ends=("exit(0);", "_exit(0);", "abort();", 'execl("/bin/true", "true", (char *)0);'),
    forks=("fork()", "fork()", "fork()", "fork_in_library()"),
    extras=("vfork", "do_loop", "for_loop", "macro"))

# With --coverage, clang puts its counters elsewhere in an object that calls fork() or exec.
INDIRECT_C = replace(C, own_ends=(*C.own_ends[:-1], "exec_in_library();"),
                     forks=("fork_in_library()",))

CXX = replace(
    C, suffix="cc",
    table='extern "C" int (*const programs[])(int) = {{{names}}};',
    headers={**C.headers, "generic": "template <int N> static int {name}(int d)"},
    extras=(*C.extras, "guard", "guard", "closure"))

RUST = Dialect(
    suffix="rs",
    prelude="""\
#![no_main]
unsafe extern "C-unwind" {
    safe fn step(slot: i32);
    safe fn combine(first: i32, second: i32, third: i32) -> i32;
}
unsafe extern "C" {
    static mut cursor: *mut u16;
    static mut target: *mut i32;
    static mut dice: u32;
    safe fn value(slot: i32, result: i32) -> i32;
    safe fn pick(slot: i32, count: i32) -> i32;
    safe fn in_thread(slot: i32, function: extern "C" fn(i32) -> i32, depth: i32);
    safe fn coin(slot: i32, ignored: i32) -> bool;
    safe fn may_recurse(slot: i32, depth: i32) -> bool;
    safe fn must_end(slot: i32) -> bool;
    safe fn may_fork(slot: i32) -> bool;
    safe fn is_child(slot: i32, pid: i32) -> bool;
    safe fn fork_in_library() -> i32;
    safe fn fork() -> i32;
    safe fn _exit(status: i32) -> !;
}
fn returned(slot: i32, result: Option<i32>) -> Option<i32> { step(slot); result }
macro_rules! BOTH { ($first:expr, $second:expr) => { $first; $second; } }
macro_rules! WHEN { ($test:expr, $action:expr) => { if $test { $action; } } }
""",
    table='#[no_mangle] static programs: [extern "C" fn(i32) -> i32; {count}] = [{names}];',
    headers={"entry": 'extern "C" fn {name}(d: i32) -> i32',
             "plain": "fn {name}(d: i32) -> i32",
             "fallible": "fn {name}(d: i32) -> Option<i32>",
             "small": "#[inline] fn {name}(d: i32) -> i32",
             "apart": "#[inline(never)] fn {name}(d: i32) -> i32",
             "generic": "fn {name}<const N: i32>(d: i32) -> i32"},
    local="let mut x = value({slot}, d);",
    inline="unsafe {{ cursor.write_volatile({slot}); cursor = cursor.add(1); "
           "target.write_volatile(x); }}",
    inline_test="unsafe {{ cursor.write_volatile({slot}); cursor = cursor.add(1); "
                "target.write_volatile(x); dice & {mask} != 0 }}",
    condition="{test}",
    choice="if {test} {{ {first} }} else {{ {second} }}",
    own_ends=("std::process::exit(0);", "_exit(0);", "std::process::abort();"),
    forks=C.forks,
    extras=("guard", "guard", "closure", "question", "question", "endless_loop", "macro"))

DIALECTS = {"c": C, "indirect c": INDIRECT_C, "c++": CXX, "rust": RUST}
