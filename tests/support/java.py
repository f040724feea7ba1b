"""The Java test programs, and the JVM to run them on: that of $JAVA_HOME, or else the default."""
import os
import re
from collections import Counter
from pathlib import Path

from support.jit import SOURCES, generated_samples, line_marked, source_lines
from support.tools import BUILD, need, run

AGENT = BUILD / "lib/profkeep/libprofkeep-jvm.so"
SPIN, OVERLOAD = "demo.Work.spin(long)", "demo.Work.spin(double, String[])"
MIX, LATER = "demo.Mixer.mix(long, long)", "demo.Work.later(long)"


def java_home():
    return Path(os.environ.get("JAVA_HOME") or Path(need("javac")).resolve().parents[1])


def java(folder, *options, main="Work"):
    """A command that runs a test program, which is compiled into `folder` on first use."""
    classes = folder / "java-classes"
    if not classes.exists():
        run(need("javac"), "-J-XX:TieredStopAtLevel=1", "-source", "11", "-target", "11",
            "-d", classes, *SOURCES.glob("java/demo/*.java"))
    return [java_home() / "bin/java", "-cp", classes, *options, f"demo.{main}"]


def java_line(source, word):
    return line_marked(f"java/demo/{source}", word).removeprefix("java/demo/")


def assert_java_named(*names):
    """At least 99% of the JVM's code has names, and each of these methods has a good share."""
    counts = Counter(sample.frames[0].name for sample in generated_samples())
    unnamed = sum(counts[name] for name in counts if re.match(r"\[unknown|0x|unknown", name))
    assert unnamed <= 0.01 * counts.total(), counts
    assert all(counts[name] >= 0.1 * counts.total() > 10 for name in names), counts


def hottest_line(name):
    """perf splits a list of symbols at commas, unless it is in a file."""
    Path("symbol").write_text(name + "\n")
    return source_lines("file://symbol").most_common(1)[0][0]
