"""Output directories: reading their reports, and writing ones that no quick run could give."""
import json
from pathlib import Path

START_NS = 1_700_000_000 * 10**9


def tracefile(path):
    """{source: {line: count}} from an lcov tracefile."""
    files = {}
    for line in Path(path).read_text().splitlines():
        key, _, value = line.partition(":")
        if key == "SF":
            assert value not in files
            counts = files[value] = {}
        elif key == "DA":
            counts[int(value.split(",")[0])] = int(value.split(",")[1])
    return files


def process(number, command, parent=None, start_ms=0, life_ms=1, **members):
    """A line of processes.jsonl."""
    start_ns = START_NS + int(start_ms * 10**6)
    return {"format": 1, "run": 1, "id": number, "pid": 1000 + number, "command": command,
            "start_ns": start_ns, "end_ns": start_ns + int(life_ms * 10**6), "end": "exit",
            "exit_code": 0, **({} if parent is None else {"parent": parent}), **members}


def edit_run(directory, **members):
    path = Path(directory) / "run.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **members}))


def drop_line_tables(directory):
    """Leaves a directory's LLVM modules as the first release wrote them."""
    modules = json.loads(Path(directory, "run.json").read_text())["modules"]
    for module in modules:
        name = module.pop("lines")
        module["files"].remove(name)
        Path(directory, name).unlink()
    edit_run(directory, modules=modules)
    Path(directory, "sources.json").unlink()


def write_processes(directory, processes):
    """Replaces a directory's processes, or makes a directory that has nothing else."""
    directory = Path(directory)
    if not directory.exists():
        directory.mkdir()
        (directory / "run.json").write_text(
            json.dumps({"format": 1, "complete": True, "finished": True, "modules": []}))
    edit_run(directory, processes=len(processes))
    (directory / "processes.jsonl").write_text("".join(f"{json.dumps(p)}\n" for p in processes))
