"""profkeep tree, and the same tree on the HTML report's front page."""
import json
import re
from pathlib import Path

from support.browser import Browser
from support.compilers import CLANG, GCC
from support.menu import build, collect
from support.output import edit_run, process, write_processes
from support.tools import PROFKEEP, run

HOSTILE = ['"><script>document.title="owned"</script>', "<img src=x onerror=alert(1)>",
           "</table><h1>&amp;", "\x1b]0;owned\x07\n'"]


def tree(*options, **keywords):
    return run(PROFKEEP, "tree", "out", *options, **keywords)


def test_a_real_run(work):
    build(CLANG)
    collect("./menu salad", "./menu cold", "./menu salad")
    text = tree().stdout
    assert re.search(r"^ +2x .* exit 0 .*- ./menu salad  \[salad\]  hot: salad 14", text, re.M)
    assert re.search(r"^ +\d+ .* SIGKILL .*- ./menu cold  \[cold\]", text, re.M)
    assert tree("--all").stdout.count("./menu salad  [salad]") == 2

    processes = json.loads(tree("--json", "--trace", "trace.json").stdout)["processes"]
    assert [(p["depth"], p.get("label")) for p in processes] == [
        (0, None), (1, "salad"), (1, "cold"), (1, "salad")]
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    root, *children = [event for event in events if event["ph"] == "X"]
    assert [event["pid"] for event in [root, *children]] == [p["pid"] for p in processes]
    assert all(root["ts"] <= event["ts"] <= root["ts"] + root["dur"] for event in children)
    assert [event["name"] for event in events if event["ph"] == "i"] == ["SIGKILL"]


def test_appended_runs_follow_one_another(work):
    for options in (), ("--append",):
        run(PROFKEEP, "run", "--no-bpf", *options, "-o", "out", "--", "true")
    first, second = [event for event in json.loads(tree("--trace", "-").stdout)["traceEvents"]
                     if event["ph"] == "X"]
    assert (first["ts"], second["ts"]) == (0, first["dur"])


def test_ten_thousand_processes_stay_readable(work):
    processes = [process(0, ["ctest"], life_ms=6000)]
    for test in range(5000):
        processes += [
            process(2 * test + 1, ["sh", "-c", f"t{test}"], 0, test, label=f"t{test}",
                    cpu_ns=10**6),
            process(2 * test + 2, [f"/bin/t{test}"], 2 * test + 1, test, peak_bytes=test << 10,
                    hot=[{"function": "a.cc;_ZL4spinv", "count": 2}], events={"page-faults": 3})]
    processes[20].update(end="oom", signal=9)
    processes[40].update(end="signal", signal=9)
    write_processes("out", processes[::-1])
    assert [" ".join(line.split()) for line in tree().stdout.splitlines()[1:]] == [
        "1000 6.0 s - - exit 0 ctest",
        "5000x 1.0 ms 5.0 s - exit 0 `- sh (5000 commands) [5000 labels]",
        "4998x 1.0 ms - 4.9 MiB exit 0 |- 4998 programs: t0, t1, ... hot: spin 9996 "
        "page-faults=14994",
        "1020 1.0 ms - 9.0 KiB OOM killer |- /bin/t9 hot: spin 2 page-faults=3",
        "1040 1.0 ms - 19 KiB SIGKILL `- /bin/t19 hot: spin 2 page-faults=3"]


def test_deep_and_bushy_trees_fold_without_losing_a_process(work):
    for parent_of in (lambda n: n - 1), (lambda n: (n - 1) // 3):
        write_processes("out", [process(n, [f"p{n % 50}", str(n)], parent_of(n) if n else None)
                                for n in range(10000)])
        firsts = [line.split()[0] for line in tree().stdout.splitlines()[1:]]
        assert len(firsts) <= 100
        assert sum(int(word[:-1]) if word.endswith("x") else 1 for word in firsts) == 10000
        assert len(tree("--all").stdout.splitlines()) == 10001


def test_damaged_lists_are_refused(work):
    write_processes("out", [process(1, ["a"], 2), process(2, ["b"], 1)])
    assert "its own ancestor" in tree(status=125).stderr
    write_processes("out", [process(1, ["a"], format=2)])
    assert "upgrade profkeep" in tree(status=125).stderr
    write_processes("out", [process(1, ["a"]), process(2, ["b"], 1)])
    lines = Path("out/processes.jsonl")
    lines.write_text(lines.read_text()[:-9])
    assert "half-written" in tree(status=125).stderr
    edit_run("out", finished=False, complete=False)
    live = tree()
    assert "incomplete" in live.stderr and len(live.stdout.splitlines()) == 2


def hostile_processes():
    return [process(n, [name], None, n, end="signal", signal=11, label=name, events={name: 1},
                    hot=[{"function": name, "count": 1}]) for n, name in enumerate(HOSTILE)]


def test_hostile_names_stay_text(work):
    write_processes("out", hostile_processes())
    text = tree().stdout
    assert len(text.splitlines()) == 5 and not re.search("[\x1b\x07]", text)
    assert [p["label"] for p in json.loads(tree("--json").stdout)["processes"]] == HOSTILE
    assert len(json.loads(tree("--trace", "-").stdout)["traceEvents"]) == 12


def test_the_front_page_in_a_browser(work):
    build(CLANG)
    Path("<b onclick=x>.c").write_text("int main(void) { return 0; }\n")
    build(GCC, "other", "<b onclick=x>.c")
    collect("./menu cold", "./other")
    write_processes("out", hostile_processes() + [process(9, ["fine"], life_ms=8)])
    edit_run("out", complete=False, losses=[{
        "cause": "ring-full", "detail": HOSTILE[0], "fix": "use a larger ring",
        "module": HOSTILE[1], "processes": [{"pid": 7, "name": HOSTILE[2]}]}])
    summary = run(PROFKEEP, "report", "out", "--html", "html").stdout
    with Browser() as browser:
        browser.open("html/index.html")
        assert len(browser.texts("h1")) == 1 and not browser.each("img, main script", "1")
        assert not browser.each("[onclick], [onerror], [onload], [style*=url]", "1")
        for text in [*HOSTILE[:3], "<b onclick=x>.c", "Counts were lost", "use a larger ring",
                     *summary.splitlines()[-1].split()[1:]]:
            assert text in browser.texts("main")[0]
        assert sorted(browser.each(".timeline tbody tr", "e.className")) == ["killed"] * 4 + ["ok"]
        assert ["25.00%", "12.50%"] in browser.each(
            "rect", "[e.getAttribute('x'), e.getAttribute('width')]")
        browser.follow("#tree a", "onclick")
        assert browser.texts("h1") == ["<b onclick=x>.c"] and not browser.each("[onclick]", "1")
        assert browser.texts(".caveat") == ["Incomplete run"] and not browser.complaints
