"""The bar chart of docs/performance.md."""
LEFT, TOP, ROW_HEIGHT, WIDTH = 240, 40, 22, 880
PIXELS_PER_SHARE = 380
LONGEST_SHARE = 1.5
LABELS = {"stock": "stock runtime", "floor": "floor: writes nothing", "continuous": "%c%m",
          "linked": "profkeep, linked", "no-bpf": "profkeep, linked, --no-bpf",
          "unlinked": "profkeep, unlinked"}


def bar(top, setup, share):
    width = PIXELS_PER_SHARE * min(share, LONGEST_SHARE)
    colour = "#1f6fb2" if LABELS[setup].startswith("profkeep") else "#9aa3ab"
    return (f'<text x="{LEFT - 8}" y="{top + 13}" text-anchor="end">{LABELS[setup]}</text>'
            f'<rect x="{LEFT}" y="{top}" width="{width:.0f}" height="17" fill="{colour}"/>'
            f'<text x="{LEFT + width + 6:.0f}" y="{top + 13}">{share:.2f}'
            f'{" (cut)" if share > LONGEST_SHARE else ""}</text>')


def draw(shares):
    """Returns SVG for {workload: {set-up: its share of the stock runtime's time}}."""
    rows = []
    for workload, setups in shares.items():
        rows.append(f'<text x="{LEFT}" y="{TOP + ROW_HEIGHT * len(rows) + 16}" '
                    f'font-weight="bold">{workload}</text>')
        for setup, share in setups.items():
            rows.append(bar(TOP + ROW_HEIGHT * len(rows), setup, share))
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
        f'height="{TOP + ROW_HEIGHT * len(rows) + 10}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{LEFT}" y="24" font-weight="bold">Time, as a share of the stock runtime\'s '
        '(shorter is better)</text>', *rows, "</svg>\n"])
