"""The chart of docs/benchmarks.md."""

import matplotlib.pyplot as plt


def draw(ratios, steps, folder):
    plt.switch_backend("Agg")
    figure, panels = plt.subplots(
        1, len(steps), figsize=(9, 2.4), sharey=True, layout="constrained"
    )
    names = ["beam-markdown", *list(ratios)[1:]]
    for at, (step, panel) in enumerate(zip(steps, panels, strict=True)):
        values = [found[at] if at < len(found) else 0 for found in ratios.values()]
        bars = panel.barh(names, values, color=["#1f6feb", *["#aab2bb"] * (len(names) - 1)])
        panel.bar_label(
            bars, [f"{value:.1f}x" if value else "keeps no state" for value in values], padding=3
        )
        panel.set(title=step, xticks=[], xlim=(0, max(values) * 1.25))
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.suptitle("Time on the corpus, as a multiple of ours (shorter is better)")
    figure.savefig(folder / "benchmarks.png", dpi=110)
