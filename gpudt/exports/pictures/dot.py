"""The tree in Graphviz's DOT language."""

from __future__ import annotations

import textwrap

from gpudt.exports.pictures.cards import Deck
from gpudt.exports.style import MUTED, RULE
from gpudt.model import Model

# Graphviz reads backslash escapes and HTML entities in a label.
ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def render(model: Model, max_depth: int | None, max_leaves: int | None) -> str:
    deck = Deck(model, max_depth, max_leaves)
    number = {card: i for i, card in enumerate(deck.cards)}
    lines = [
        "digraph tree {",
        "  rankdir=LR",
        f'  node [shape=box, style="rounded,filled", fontname=Helvetica, color="{RULE}"]',
        f'  edge [arrowhead=none, color="{MUTED}66"]',
    ]
    for card, i in number.items():
        answer = card.answer and f"{deck.words.target} = {card.answer}"
        text = _label(card.exact, card.summary, answer, card.folded and f"+ {card.folded}")
        fill = card.colour + ("66" if card.answer else "1A")
        lines.append(f'  {i} [label={text}, fillcolor="{fill}"]')
        for child in card.children:
            width = 1 + 14 * child.rows / deck.cards[0].rows
            look = f"penwidth={width:.1f}" if child.rows else "style=dashed"
            lines.append(f"  {i} -> {number[child]} [{look}]")
    return "\n".join([*lines, "}\n"])


def _label(*texts: str) -> str:
    """Quoted lines. Each is a string of its own, because Graphviz limits a string's length."""
    lines = (line for text in texts for line in textwrap.wrap(text, 70, break_on_hyphens=False))
    return " + ".join(f'"{line.translate(ESCAPES)}\\n"' for line in lines)
