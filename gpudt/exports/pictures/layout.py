"""Cards placed left to right, as shapes that any renderer can draw. Units are pixels, y down."""

from __future__ import annotations

import textwrap
from typing import NamedTuple

from matplotlib.colors import to_rgb

from gpudt.exports.pictures.cards import Card, Deck
from gpudt.exports.style import INK, MUTED, OTHER, RULE, text_width
from gpudt.exports.wording import shortened
from gpudt.model import Model

MARGIN, PAD, LINE = 18, 9, 15
SPAN, GAP = 56, 9  # between columns, and between the cards of a column
TITLE, SMALL = 11.5, 10.5  # font sizes
TRUNK, PILL = 44, 24  # the width of a branch that holds every row; the height of an answer
WRAP = 30  # characters in a line of a title


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    edge: str = "none"
    radius: float = 0
    tip: str = ""


class Words(NamedTuple):
    x: float
    y: float  # the baseline
    text: str
    size: float
    colour: str
    bold: bool = False

    @property
    def width(self) -> float:
        return text_width(self.text, self.size, self.bold)


class Ribbon(NamedTuple):
    """A band of one thickness whose upper edge runs from (x0, y0) to (x1, y1)."""

    x0: float
    y0: float
    x1: float
    y1: float
    thickness: float
    colour: str
    opacity: float = 0.5

    def outline(self) -> list[tuple[float, float]]:
        """Two cubic curves of four points each: out along the top, back along the bottom."""
        middle = (self.x0 + self.x1) / 2
        # Shifting the bend keeps a steep band from pinching.
        lean = max(-1, min(1, (self.y1 - self.y0) / 150)) * min(self.thickness, SPAN / 2) / 2
        points = []
        for bend, down in ((middle + lean, 0.0), (middle - lean, self.thickness)):
            left, right = self.y0 + down, self.y1 + down
            points.append([(self.x0, left), (bend, left), (bend, right), (self.x1, right)])
        return points[0] + points[1][::-1]


class Picture(NamedTuple):
    title: str
    width: float
    height: float
    ribbons: list[Ribbon]
    boxes: list[Box]
    words: list[Words]


def draw(model: Model, max_depth: int | None, max_leaves: int | None) -> Picture:
    deck = Deck(model, max_depth, max_leaves)
    subject = "" if model.target == "y" else f" for {shortened(deck.words.target, 60)}"
    picture = Picture(f"Decision tree{subject}", 0, 0, [], [], [])
    frames = _place(deck.cards, _heading(picture, deck))
    for card, frame in frames.items():
        _card(picture, card, frame)
        _branches(picture, card, frames, deck.cards[0].rows)
    bottom = max(box.y + box.height for box in picture.boxes) + 8
    for line in deck.footnote:
        bottom += LINE
        picture.words.append(Words(MARGIN, bottom, line, SMALL, MUTED))
    shapes: list[Box | Words] = [*picture.boxes, *picture.words]
    right = max(shape.x + shape.width for shape in shapes)
    return picture._replace(width=right + MARGIN, height=bottom + MARGIN)


def _heading(picture: Picture, deck: Deck) -> float:
    """Draw the title and the legend, and return where they end."""
    picture.words.append(Words(MARGIN, MARGIN + 12, picture.title, 15, INK, bold=True))
    x, y = float(MARGIN), MARGIN + 34
    for name, colour in deck.legend:
        if x > 560:
            x, y = MARGIN, y + 18
        picture.boxes.append(Box(x, y - 10, 11, 11, colour, radius=2))
        picture.words.append(Words(x + 16, y, shortened(name, 40), TITLE, INK))
        x += picture.words[-1].width + 32
    return y + 16


def _lines(card: Card) -> list[str]:
    return textwrap.wrap(card.title, WRAP, break_on_hyphens=False)


def _summary(card: Card) -> str:
    return shortened(card.summary, 40)


def _place(cards: list[Card], top: float) -> dict[Card, Box]:
    """Each card's frame. Subtrees take disjoint bands, so nothing can overlap."""
    widths = [0.0] * (max(card.depth for card in cards) + 1)
    for card in cards:
        title = max(text_width(line, TITLE, bold=True) for line in _lines(card))
        widths[card.depth] = max(widths[card.depth], title, text_width(_summary(card), SMALL))
    lefts = [float(MARGIN)]
    for width in widths:
        lefts.append(lefts[-1] + width + 2 * PAD + SPAN)

    height = {card: LINE * len(_lines(card)) + 38.0 for card in cards}
    band: dict[Card, float] = {}
    for card in reversed(cards):
        band[card] = max(height[card] + GAP, sum(band[child] for child in card.children))
    start = {cards[0]: top}
    for card in cards:
        y = start[card]
        for child in card.children:
            start[child], y = y, y + band[child]
    frames: dict[Card, Box] = {}
    for card in reversed(cards):
        y = start[card]
        if card.children:
            first, last = frames[card.children[0]], frames[card.children[-1]]
            centred = (first.y + last.y + last.height - height[card]) / 2
            y = max(y, min(centred, y + band[card] - GAP - height[card]))
        size = (widths[card.depth] + 2 * PAD, height[card])
        frames[card] = Box(lefts[card.depth], y, *size, "white", RULE, 6, card.exact)
    return frames


def _card(picture: Picture, card: Card, frame: Box) -> None:
    picture.boxes.append(frame)
    x, y, width = frame.x + PAD, frame.y + 3, frame.width - 2 * PAD
    for line in _lines(card):
        y += LINE
        picture.words.append(Words(x, y, line, TITLE, INK, bold=True))
    picture.words.append(Words(x, y + 27, _summary(card), SMALL, MUTED))
    picture.boxes.append(Box(x, y + 6, width, 7, "#ECEFF2"))
    for share, colour in card.bar:
        picture.boxes.append(Box(x, y + 6, width * share, 7, colour))
        x += width * share
    if card.children:
        return
    x, y = frame.x + frame.width, frame.y + frame.height / 2
    if card.answer:
        text = Words(x + 22, y + 4, shortened(card.answer, 24), TITLE, _ink_on(card.colour), True)
        fill, edge = card.colour, "none"
    else:
        text, fill, edge = Words(x + 22, y + 4, f"+ {card.folded}", SMALL, MUTED), "white", OTHER
    picture.ribbons.append(Ribbon(x, y - 0.75, x + 12, y - 0.75, 1.5, OTHER, 1))
    picture.boxes.append(Box(x + 12, y - PILL / 2, text.width + 20, PILL, fill, edge, PILL / 2))
    picture.words.append(text)


def _branches(picture: Picture, card: Card, frames: dict[Card, Box], all_rows: int) -> None:
    frame = frames[card]
    y = frame.y + (frame.height - TRUNK * card.rows / all_rows) / 2
    for child in card.children:
        end, exact = frames[child], TRUNK * child.rows / all_rows
        thickness = max(exact, 1.5)
        ends = (frame.x + frame.width, y, end.x, end.y + (end.height - thickness) / 2)
        picture.ribbons.append(Ribbon(*ends, thickness, child.colour if child.rows else OTHER))
        y += exact


def _ink_on(colour: str) -> str:
    red, green, blue = to_rgb(colour)
    return "black" if 0.21 * red**2.2 + 0.72 * green**2.2 + 0.07 * blue**2.2 > 0.2 else "white"
