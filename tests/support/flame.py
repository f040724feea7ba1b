"""Reading a flame graph's SVG, and the stacks that perf gives for the same recording."""
import re
from collections import Counter, namedtuple
from xml.etree import ElementTree

from support.tools import run

SVG = "{http://www.w3.org/2000/svg}"
# `stack` has the names from the thread down to the box itself.
Box = namedtuple("Box", "stack kind samples weight x width")


def read_graphs(path):
    """{event: its boxes}. The first box is the root."""
    graphs = {}
    for graph in ElementTree.parse(path).iterfind(f"{SVG}g[@class='graph']"):
        boxes = graphs[graph.find(f"{SVG}text").text.rpartition(": ")[0]] = []
        stack = []
        for group in graph.iterfind(f"{SVG}g"):
            name, _, figures = group.find(f"{SVG}title").text.split("\n")
            stack[int(group.get("data-depth")):] = [name]
            rect = group.find(f"{SVG}rect")
            boxes.append(Box(tuple(stack[1:]), group.get("class").split()[1],
                             int(figures.split()[0]), int(group.get("data-weight")),
                             float(rect.get("x")), float(rect.get("width"))))
    return graphs


def read_boxes(path):
    [boxes] = read_graphs(path).values()
    return boxes


def samples_in(boxes, *names):
    """Of the boxes whose stack ends in these names."""
    return sum(box.samples for box in boxes if box.stack[-len(names):] == names)


def perf_totals(path="perf.data"):
    """{event: (samples, sum of periods)}."""
    samples, weights = Counter(), Counter()
    for period, event in re.findall(r"(\d+) +(\S+): *$",
                                    run("perf", "script", "-i", path, "-F", "period,event").stdout,
                                    re.M):
        samples[event] += 1
        weights[event] += int(period)
    return {event: (samples[event], weights[event]) for event in samples}


def totals(path):
    return {event: (boxes[0].samples, boxes[0].weight)
            for event, boxes in read_graphs(path).items()}
