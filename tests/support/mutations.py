"""Random one-line changes to C sources."""
import random
import re
from collections import namedtuple

Mutation = namedtuple("Mutation", "path number before after")

SWAPS = {"==": "!=", "!=": "==", "<": "<=", "<=": "<", ">": ">=", ">=": ">", "&&": "||", "||": "&&",
         "+": "-", "-": "+", "+=": "-=", "-=": "+=", "|": "&", "&": "|", "<<": ">>", ">>": "<<"}
# Each is a pattern, and what to put in the place of a match.
OPERATORS = [
    ("|".join(f"(?<= ){re.escape(text)}(?= )" for text in SWAPS), lambda text: SWAPS[text]),
    (r"(?<![\w.])([1-9]\d*|0|0x[0-9a-fA-F]+)(?![\w.])", lambda text: str(int(text, 0) + 1)),
    (r"(?<=if \().*(?=\)( \{)?$)", lambda text: f"!({text})"),
    (r"(?<=^    ) *[\w*.>\[\]-]+(\(.*\)| [-+|]?= .*|\+\+|--)(?=;$)", lambda text: "(void)0"),
]
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'""", re.S)


def mutations_of_file(path):
    """For each line that some operator fits, a list of its mutations."""
    text = path.read_text()
    code = COMMENT_OR_LITERAL.sub(lambda match: re.sub(r"[^\n]", "@", match[0]), text)
    for number, (line, masked) in enumerate(zip(text.split("\n"), code.split("\n")), 1):
        found = [line[:match.start()] + change(line[match.start():match.end()]) + line[match.end():]
                 for pattern, change in OPERATORS for match in re.finditer(pattern, masked)]
        if found:
            yield [Mutation(path, number, line, after) for after in found]


def random_mutations(paths, seed):
    """One for each line, in a random order. Whether any test reaches the line plays no part."""
    chance = random.Random(seed)
    lines = [choices for path in sorted(paths) for choices in mutations_of_file(path)]
    chance.shuffle(lines)
    return [chance.choice(choices) for choices in lines]


def set_line(mutation, text):
    lines = mutation.path.read_text().split("\n")
    lines[mutation.number - 1] = text
    mutation.path.write_text("\n".join(lines))
