"""The shape of a cascade, grown from the labels that its training rows carry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

CLASS_LAYER = "class"
UNKNOWN = -1


@dataclass
class Node:
    """One decision. Branches are codes: indices into the layer's values, or into the classes."""

    layer: str
    path: dict[str, int]
    branches: list[int]
    rows: int
    in_context: bool = True
    """Whether it stands below the context layer, where there is one."""


@dataclass
class Leaf:
    steps: list[tuple[int, int]]
    """(node, position among its branches) from the root down."""
    path: dict[str, int]
    weight: float = 1.0
    """Of its root, in a blend."""
    part: float = 1.0


@dataclass
class Tree:
    nodes: list[Node] = field(default_factory=list)
    leaves: list[Leaf] = field(default_factory=list)
    contexts: list[Node] = field(default_factory=list)
    """Where the context layer, such as gender, is decided. The same nodes stand under each of its branches."""

    def grow(self, labels: Mapping[str, NDArray], *, weight: float = 1.0) -> list[NDArray]:
        """Add a root for these layers, the class last. Gives each new node's claim, 0 to 1, on each row."""
        kinds, classes = np.unique(labels[CLASS_LAYER], return_inverse=True)
        kinds, claims = np.arange(len(kinds)), []

        def descend(layers: list[str], claim: NDArray, leaf: Leaf) -> None:
            if not layers:
                self.leaves.append(leaf)
                return
            layer, codes = layers[0], labels[layers[0]]
            known = (claim > 0) & (codes != UNKNOWN)
            branches = np.unique(codes[known]).tolist()
            if not branches and layer == CLASS_LAYER:
                # No row here has a class, so each class gets an equal part.
                count = labels[layer].max() + 1
                self.leaves += [Leaf(leaf.steps, leaf.path | {layer: c}, weight, 1 / count) for c in range(count)]
                return
            if len(branches) < 2:
                descend(
                    layers[1:], claim, Leaf(leaf.steps, leaf.path | ({layer: branches[0]} if branches else {}), weight)
                )
                return
            index = len(self.nodes)
            self.nodes.append(Node(layer, leaf.path, branches, int(known.sum())))
            claims.append(claim * known)
            # A row without this label goes down every branch where its class is seen.
            seen = np.stack([np.isin(kinds, classes[known & (codes == branch)]) for branch in branches])
            seen |= ~seen.any(axis=0)
            for position, branch in enumerate(branches):
                part = np.where(codes == UNKNOWN, (seen[position] / seen.sum(axis=0))[classes], codes == branch)
                below = Leaf([*leaf.steps, (index, position)], leaf.path | {layer: branch}, weight)
                descend(layers[1:], claim * part, below)

        descend(list(labels), np.ones(len(classes)), Leaf([], {}, weight))
        return claims

    def place_context(self, layer: str, codes: NDArray, above: Sequence[str], claims: Sequence[NDArray]) -> NDArray:
        """Stand that layer below those `above`, wherever rows have its labels and something is left to decide.

        Gives `codes`, unknown for the rows that are elsewhere.
        """
        values, under = np.unique(codes[codes != UNKNOWN]), np.zeros(len(codes), bool)
        if len(values) < 2:
            return codes
        places: dict[tuple[tuple[str, int], ...], list[int]] = {}
        for index, node in enumerate(self.nodes):
            node.in_context = False
            if node.layer not in above:
                places.setdefault(tuple(step for step in node.path.items() if step[0] in above), []).append(index)
        for path, below in places.items():
            own = np.any([claims[index] > 0 for index in below], axis=0) & (codes != UNKNOWN)
            if len(np.unique(codes[own])) == len(values):
                self.contexts.append(Node(layer, dict(path), values.tolist(), int(own.sum())))
                under |= own
                for index in below:
                    self.nodes[index].in_context = True
        if not self.contexts:  # it guides nothing, but is still an answer
            self.contexts.append(Node(layer, {}, values.tolist(), int((codes != UNKNOWN).sum())))
        # Rows that have no other label still teach this layer.
        elsewhere = np.any([claim > 0 for claim in claims], axis=0) & ~under
        return np.where(elsewhere, UNKNOWN, codes) if above and under.any() else codes

    def in_order(self) -> list[Node]:
        """Every decision, each context just before the first node below it."""
        ordered, waiting = [], list(self.contexts)
        for node in self.nodes:
            due = [each for each in waiting if node.in_context and each.path.items() <= node.path.items()]
            ordered += [*due, node]
            waiting = [each for each in waiting if each not in due]
        return ordered + waiting

    def routes(self) -> NDArray:
        """(leaves, depth) columns of all nodes' probabilities side by side, followed by a column of ones."""
        offsets = np.cumsum([0] + [len(node.branches) for node in self.nodes])
        routes = np.full((len(self.leaves), max(len(leaf.steps) for leaf in self.leaves)), offsets[-1])
        for route, leaf in zip(routes, self.leaves, strict=True):
            route[: len(leaf.steps)] = [offsets[node] + position for node, position in leaf.steps]
        return routes

    def totals(self, layer: str, size: int) -> NDArray:
        """(leaves, size): adds up the leaves under each of a layer's values."""
        totals = np.array([(np.arange(size) == leaf.path.get(layer)) * leaf.part for leaf in self.leaves])
        weights = np.array([leaf.weight for leaf in self.leaves])
        # In a blend only the cascade has upper layers, so it alone speaks for them.
        return totals * weights[:, None] if layer == CLASS_LAYER else totals
