"""Draws a program from a seed.

Every line that is judged logs its slot before it does anything else. Calls go only to earlier
functions, or to the function itself under may_recurse(), so every program ends.
"""
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from .dialects import RUST, Dialect
from .program import Line, Outcome, Program, Role

MAX_NESTING = 3
CALLS_IN_A_FUNCTION = 3
# After a statement with a do loop or a bare block in it, clang can give the gap before the next
# statement a count of 0, and llvm-cov then shows that statement's line as not run.
END_OF_GAP = "(void)0;"
SIMPLE = ("step", "step", "inline", "inline", "call", "call", "call", "choice", "spread_call")
COMPOUND = ("if", "if", "if", "while_loop", "switch", "leave", "leave", "recursion", "own_end")


@dataclass(frozen=True)
class Piece:
    """A part of a line."""
    text: str
    slots: tuple[int, ...]
    branches: tuple[Outcome, ...] = ()


@dataclass(frozen=True)
class Function:
    name: str
    style: str


@dataclass(frozen=True)
class Scope:
    function: Function
    nesting: int = 0
    is_in_loop: bool = False
    # A vfork child must not leave its block, and a destructor has no value to return.
    may_return: bool = True

    def inner(self) -> "Scope":
        return replace(self, nesting=self.nesting + 1)


def join(template: str, *pieces: Piece) -> Piece:
    return Piece(template.format(*(piece.text for piece in pieces)),
                 sum((piece.slots for piece in pieces), ()),
                 sum((piece.branches for piece in pieces), ()))


class Writer:
    def __init__(self, dialect: Dialect, seed: int, number: int) -> None:
        self.dialect = dialect
        self.is_rust = dialect is RUST
        self.random = random.Random(f"{seed} {number}")
        self.program = Program(number, self.random.getrandbits(32))
        self.has_own_brace_lines = self.random.random() < 0.3
        self.rare = self.random.choice([(), (), ("fork",), ("fork", "fork"), ("thread",),
                                        ("fork", "thread")])
        self.functions: list[Function] = []
        self.uncalled: list[Function] = []
        self.guards: list[str] = []
        self.calls_left = 0
        self.indent = 0
        self.outermost = ""

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def slot(self, role: Role = Role.CALL, outcomes: int = 0) -> int:
        roles = self.program.roles
        first = len(roles) + 1
        roles.update(enumerate([role, *[Role.OUTCOME] * outcomes], first))
        return first

    def add(self, line: Line) -> None:
        self.program.lines.append(
            replace(line, text="    " * self.indent + line.text, function=self.outermost))

    def write(self, kind: str, template: str, *pieces: Piece) -> None:
        piece = join(template, *pieces)
        self.add(Line(piece.text, kind, piece.slots, piece.branches, piece.branches))

    def text(self, text: str) -> None:
        self.add(Line(text))

    @contextmanager
    def braces(self, closing: str = "}") -> Iterator[None]:
        """Opens a block after the latest line. Its first slot becomes a part of that line."""
        lines = self.program.lines
        head = len(lines) - 1
        # For clang, a function begins at its brace.
        has_own_line = self.has_own_brace_lines and not lines[head].entry
        if has_own_line:
            self.text("{")
        self.indent += 1
        yield
        self.indent -= 1
        if not has_own_line:
            first = next((line.slots[:1] for line in lines[head + 1:] if line.slots), ())
            lines[head] = replace(lines[head], text=f"{lines[head].text} {{",
                                  slots=lines[head].slots and lines[head].slots + first)
        self.text(closing)

    # Pieces

    def logged(self, template: str, role: Role = Role.CALL) -> Piece:
        slot = self.slot(role)
        return Piece(template.format(slot=slot, mask=1 << self.random.randrange(8)), (slot,))

    def step(self) -> Piece:
        return self.logged("step({slot})")

    def decision(self, template: str, role: Role = Role.CALL) -> Piece:
        slot = self.slot(role, outcomes=2)
        return Piece(template.format(slot=slot), (slot,), ((slot + 1,), (slot + 2,)))

    def call_of(self, callee: Function, depth: str = "d", unwrap: str = ".unwrap_or(0)") -> Piece:
        name = callee.name
        if callee.style == "generic":
            name += f"{'::' if self.is_rust else ''}<{self.random.randrange(2)}>"
        suffix = unwrap if callee.style == "fallible" else ""
        return self.logged(f"{name}(value({{slot}}, {depth})){suffix}")

    def operand(self, call_chance: float = 0.4) -> Piece:
        if not (self.functions and self.calls_left and self.chance(call_chance)):
            return self.logged("value({slot}, x)")
        self.calls_left -= 1
        return self.call_of(self.uncalled.pop() if self.uncalled
                            else self.random.choice(self.functions))

    def coin(self) -> Piece:
        if self.chance(0.75):
            return self.decision("coin({slot}, x)")
        argument = self.operand(1)
        test = self.decision(f"coin({{slot}}, {argument.text})")
        return replace(test, slots=argument.slots + test.slots)

    def test(self) -> Piece:
        """Once every coin is false, so is this."""
        template = self.random.choice(["{}"] * 6 + ["{} && {}", "{} || {}", "({} || {}) && {}"])
        return join(template, *(self.coin() for _ in range(template.count("{}"))))

    def head(self, kind: str, keyword: str, test: Piece) -> None:
        self.write(kind, f"{keyword} {self.dialect.condition.format(test='{}')}", test)

    # Statements

    def block(self, scope: Scope, most: int = 3) -> None:
        for _ in range(self.random.randint(1, most)):
            kinds = SIMPLE
            if scope.nesting < MAX_NESTING and self.chance(0.62 - 0.17 * scope.nesting):
                kinds = (*COMPOUND, *self.dialect.extras, *self.rare, *self.rare)
            write: Callable[[Scope], None] = getattr(self, f"write_{self.random.choice(kinds)}")
            lines, first = self.program.lines, len(self.program.lines)
            write(scope)
            has_gap = any(line.kind in ("do-while", "guard") or "closure" in line.text
                          for line in lines[first:])
            if has_gap and not self.is_rust:
                lines[-1] = replace(lines[-1], text=f"{lines[-1].text} {END_OF_GAP}")

    def body(self, scope: Scope) -> None:
        with self.braces():
            self.block(scope.inner())

    def write_step(self, scope: Scope) -> None:
        self.write("step", "{};", self.step())

    def write_inline(self, scope: Scope) -> None:
        self.write("inline", "{}", self.logged(self.dialect.inline, Role.INLINE))

    def write_call(self, scope: Scope) -> None:
        self.write("call", self.random.choice(["x ^= {};", "{};"]), self.operand(1))

    def write_choice(self, scope: Scope) -> None:
        spelling = self.dialect.choice.replace("{{", "{{{{").replace("}}", "}}}}")
        template = spelling.format(test="{}", first="{}", second="{}")
        self.write("choice", f"x ^= {template};", self.coin(), self.operand(), self.operand())

    def write_spread_call(self, scope: Scope) -> None:
        if self.chance(0.5):
            self.write("spread-first", "x ^= combine({},", self.operand())
        else:
            self.text("x ^= combine(")
            self.write("spread-argument", "    {},", self.operand())
        self.write("spread-argument", "    {},", self.operand())
        self.write("spread-last", "    {});", self.operand())

    def write_if(self, scope: Scope) -> None:
        form = self.random.randrange(8)
        if form == 0:
            self.head("inline-if", "if", self.logged(self.dialect.inline_test, Role.INLINE))
        elif form == 1:
            opening, closing = self.dialect.condition.split("{test}")
            operator = self.random.choice(["&&", "||"])
            self.write("spread-if", f"if {opening}{{}} {operator}", self.coin())
            self.write("spread-if-last", f"    {{}}{closing}", self.coin())
        else:
            self.head("if", "if", self.test())
        if not self.is_rust and self.chance(0.25):
            self.write("unbraced", "    x ^= {};", self.operand())
        else:
            self.body(scope)
        if self.chance(0.2):
            self.head("else-if", "else if", self.test())
            self.body(scope)
        if self.chance(0.5):
            self.text("else")
            self.body(scope)

    def write_while_loop(self, scope: Scope) -> None:
        self.head("while", "while", self.test())
        self.body(replace(scope, is_in_loop=True))

    def write_for_loop(self, scope: Scope) -> None:
        self.write("for", "for (int i = 0; {}; i++)", self.test())
        self.body(replace(scope, is_in_loop=True))

    def write_do_loop(self, scope: Scope) -> None:
        self.text("do")
        self.body(replace(scope, is_in_loop=True))
        self.write("do-while", "while ({});", self.test())

    def write_endless_loop(self, scope: Scope) -> None:
        self.text("loop")
        with self.braces():
            self.write("if", "if !{}", self.coin())
            with self.braces():
                self.write("jump", "{}; break;", self.step())
            self.block(replace(scope.inner(), is_in_loop=True))

    def write_switch(self, scope: Scope) -> None:
        """Compilers make a jump table from five cases or so."""
        count = self.random.choice([2, 3, 6, 7])
        slot = self.slot(outcomes=count)
        outcomes = tuple(range(slot + 1, slot + 1 + count))
        test = self.dialect.condition.format(test=f"pick({slot}, {count})")
        self.add(Line(f"{'match' if self.is_rust else 'switch'} {test}", "switch", (slot,),
                      arcs_branches=tuple((outcome,) for outcome in outcomes)))
        inner = replace(scope.inner(), nesting=scope.nesting + (1 if count < 4 else 2))
        with self.braces():
            for case, outcome in enumerate(outcomes):
                is_last = case == count - 1
                if self.is_rust:
                    self.text(f"{'_' if is_last else case} =>")
                    with self.braces():
                        self.block(inner, most=1)
                    continue
                others = tuple(other for other in outcomes if other != outcome)
                self.add(Line("default:" if is_last else f"case {case}:", "case",
                              regions_branches=((outcome,), others)))
                self.indent += 1
                self.block(inner, most=1)
                if self.chance(0.7):
                    self.text("break;")
                self.indent -= 1

    def write_return(self, scope: Scope) -> None:
        """The call, if it is one, is a tail call."""
        if scope.function.style != "fallible":
            self.write("return", "return {};", self.operand(0.6))
        elif self.chance(0.3):
            self.write("return", "{}; return None;", self.step())
        else:
            self.write("return", "return Some({});", self.operand())

    def write_leave(self, scope: Scope) -> None:
        if not scope.is_in_loop and not scope.may_return:
            return self.write_step(scope)
        self.head("if", "if", self.test())
        with self.braces():
            if self.chance(0.4):
                self.block(scope.inner(), most=1)
            if scope.is_in_loop and (self.chance(0.75) or not scope.may_return):
                self.write("jump", f"{{}}; {self.random.choice(['break', 'continue'])};",
                           self.step())
            else:
                self.write_return(scope)

    def write_recursion(self, scope: Scope) -> None:
        if not scope.function.name:
            return self.write_call(scope)
        self.head("if", "if", self.decision("may_recurse({slot}, d)"))
        with self.braces():
            is_tail = scope.may_return and scope.function.style != "fallible" and self.chance(0.3)
            self.write("recursion", "return {};" if is_tail else "x ^= {};",
                       self.call_of(scope.function, "d + 1"))

    def write_own_end(self, scope: Scope) -> None:
        self.head("if", "if", self.decision("must_end({slot})", Role.OWN_END))
        with self.braces():
            self.write("end", f"{{}}; {self.random.choice(self.dialect.own_ends)}", self.step())

    def write_macro(self, scope: Scope) -> None:
        bang = "!" if self.is_rust else ""
        if self.chance(0.5):
            self.write("macro", f"BOTH{bang}({{}}, {{}});", self.operand(), self.operand())
        else:
            self.write("macro-if", f"WHEN{bang}({{}}, {{}});", self.coin(), self.operand())

    def write_question(self, scope: Scope) -> None:
        if scope.function.style != "fallible":
            return self.write_call(scope)
        callees = [function for function in self.functions if function.style == "fallible"]
        if callees and self.calls_left:
            self.calls_left -= 1
            # A child that begins in the call runs the `?` too, so that part has a slot.
            call = self.call_of(self.random.choice(callees), "d", "")
            back = self.logged(f"returned({{slot}}, {call.text})")
            self.write("question", "x ^= {}?;", replace(back, slots=call.slots + back.slots))
        else:
            self.write("question", "x ^= {}.then_some(1)?;", self.coin())

    def write_guard(self, scope: Scope) -> None:
        """A block with a local whose destructor runs however the block is left."""
        if not self.guards:
            return self.write_step(scope)
        guard = self.random.choice(self.guards)
        self.text("{")
        self.indent += 1
        self.write("guard", f"let _guard = {guard}({{}});" if self.is_rust
                   else f"{guard} guard{{{{{{}}}}}};", self.operand(0))
        self.block(scope.inner())
        self.indent -= 1
        self.text("}")

    def write_closure(self, scope: Scope) -> None:
        name = f"closure{len(self.program.lines)}"
        self.text("{")
        self.indent += 1
        inner = Scope(Function("", "plain"), scope.nesting + 1)
        header = f"let {name} = |d: i32| -> i32" if self.is_rust else f"auto {name} = [=](int d)"
        self.write_definition(header, inner, 2, closing="};")
        self.write("call", "x ^= {};", self.call_of(Function(name, "plain")))
        self.indent -= 1
        self.text("}")

    def write_thread(self, scope: Scope) -> None:
        entries = [function.name for function in self.functions if function.style == "entry"]
        if not entries:
            return self.write_call(scope)
        self.write("thread", "{};", self.logged(
            f"in_thread({{slot}}, {self.random.choice(entries)}, d)", Role.THREAD))

    def write_child_test(self, fork: str) -> None:
        before = self.step()
        if self.is_rust or self.chance(0.5):
            self.write("fork", f"{{}}; {'let' if self.is_rust else 'int'} pid = {fork};", before)
            self.head("after-fork", "if", self.decision("is_child({slot}, pid)"))
        else:
            test = self.decision(f"is_child({{slot}}, ({before.text}, {fork}))")
            self.head("fork-in-if", "if", replace(test, slots=before.slots + test.slots))

    def write_fork(self, scope: Scope) -> None:
        """Unless it ends in its block, the child goes on through its parent's callers."""
        self.head("if", "if", self.decision("may_fork({slot})"))
        with self.braces():
            self.write_child_test(self.random.choice(self.dialect.forks))
            with self.braces():
                self.block(scope.inner(), most=2)
                if self.chance(0.3):
                    self.write("end", f"{{}}; {self.random.choice(self.dialect.own_ends)}",
                               self.step())
            if self.chance(0.3):
                self.text("else")
                self.body(scope.inner())

    def write_vfork(self, scope: Scope) -> None:
        if "fork" not in self.rare:
            return self.write_call(scope)
        self.head("if", "if", self.decision("may_vfork({slot})"))
        with self.braces():
            self.write_child_test("vfork()")
            with self.braces():
                self.block(replace(scope.inner(), is_in_loop=False, may_return=False), most=2)
                if self.chance(0.5):
                    self.write("end", f"{{}}; {self.dialect.own_ends[-1]}", self.step())
                self.write("end", "{}; _exit(0);", self.step())

    # Definitions

    def write_definition(self, header: str, scope: Scope, most: int, closing: str = "}") -> None:
        """A closure's first line belongs to the enclosing function too, and is not judged."""
        local = self.logged(self.dialect.local)
        is_closure = closing != "}"
        self.add(Line(header, "header", () if is_closure else local.slots, entry=local.slots[0]))
        with self.braces(closing):
            if scope.function.style == "destructor":
                self.write("local", "{}", replace(local, text=local.text.replace(", d)", ", 0)")))
                self.text("let d = x;" if self.is_rust else "int d = x;")
            else:
                self.write("local", "{}", local)
            self.block(scope, most)
            while self.uncalled and self.calls_left and scope.function.name == self.program.name:
                self.write_call(scope)
                self.block(scope, 1)
            if scope.may_return:
                self.write_return(scope)

    def write_guard_type(self, name: str) -> None:
        self.outermost, self.calls_left = name, 1
        scope = Scope(Function("", "destructor"), nesting=1, may_return=False)
        self.text(f"struct {name}(i32); impl Drop for {name} {{" if self.is_rust
                  else f"struct {name} {{ int held;")
        self.indent += 1
        self.write_definition("fn drop(&mut self)" if self.is_rust else f"~{name}()", scope, 2)
        self.indent -= 1
        self.text("}" if self.is_rust else "};")
        self.guards.append(name)

    def write_function(self, function: Function) -> None:
        self.outermost, self.calls_left = function.name, CALLS_IN_A_FUNCTION
        is_small = function.style == "small"
        self.write_definition(self.dialect.headers[function.style].format(name=function.name),
                              Scope(function, nesting=2 if is_small else 0), 1 if is_small else 4)
        self.functions.append(function)
        self.uncalled.append(function)

    def write_program(self) -> Program:
        name = self.program.name
        for index in range(self.random.randint(2, 4)):
            style = self.random.choice(list(self.dialect.headers))
            if index == 1 and "thread" in self.rare:
                style = "entry"
            self.write_function(Function(f"{name}_f{index}", style))
            if index == 0 and "guard" in self.dialect.extras:
                self.write_guard_type(f"{name}_guard")
        self.write_function(Function(name, "entry"))
        return self.program


def draw_program(dialect: Dialect, seed: int, number: int) -> Program:
    return Writer(dialect, seed, number).write_program()
