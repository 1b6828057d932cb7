"""Seeded folders of Markdown, and edits to them."""

_NAMES = ["Intro", "Use", "Notes", "茶", ""]


def section(rng):
    body = rng.choice(
        ["", f"Text {rng.randrange(4)}.\n", "```\n# code\n```\n", "word " * 30 + "\n"]
    )
    return f"{'#' * rng.randint(1, 4)} {rng.choice(_NAMES)}\n{body}\n"


def page(rng):
    front_matter = rng.choice(["", "", f"---\ntitle: T{rng.randrange(3)}\n---\n", "Lead.\n\n"])
    return front_matter + "".join(section(rng) for _ in range(rng.randint(0, 5)))


def edit_at_random(rng, folder, count):
    for _ in range(count):
        names = folder.names()
        new_name = f"{rng.choice(['', 'a/', 'a/b/', 'c/'])}{rng.randrange(60)}.md"
        kind = rng.choice(
            ["new", "new", "prepend", "append", "rewrite", "touch", "rename", "delete"]
        )
        if kind == "new" or len(names) < 3:
            folder.write(new_name, page(rng) + "End.\n")
            continue
        name = rng.choice(names)
        text = folder.read(name).decode()
        if kind in ("rename", "delete"):
            folder.delete(name)
        if kind != "delete":
            edited = {
                "prepend": section(rng) + text,
                "append": text + section(rng),
                "rewrite": page(rng),
            }
            folder.write(new_name if kind == "rename" else name, edited.get(kind, text))
