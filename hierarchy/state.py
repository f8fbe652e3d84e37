"""A fitted cascade as plain arrays and JSON, so that loading one runs no code."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from .cascade import CascadeClassifier
from .tree import Leaf, Node, Tree

_ARRAYS = ("mean_", "scale_", "centres_", "landmarks_")
_MACHINE_ARRAYS = ("metric", "coefficients", "branch")


def save_state(model: CascadeClassifier, folder: Path) -> None:
    machines = model.machines_ + ([model.router_] if model.router_ else [])
    arrays = {name: getattr(model, name) for name in _ARRAYS}
    arrays |= {f"{name}{index}": machine[name] for index, machine in enumerate(machines) for name in _MACHINE_ARRAYS}
    np.savez(folder / "state.npz", allow_pickle=False, **arrays)
    described = {
        "params": model.get_params(),
        "classes": model.classes_.tolist(),
        "layers": model.layers_,
        "tree": asdict(model.tree_),
        "kernels": [machine["kernel"] for machine in machines],
        "usual_distance": model.usual_distance_,
    }
    (folder / "state.json").write_text(json.dumps(described, indent=1))


def load_state(folder: Path) -> CascadeClassifier:
    described = json.loads((folder / "state.json").read_text())
    with np.load(folder / "state.npz") as file:
        arrays = dict(file)
    model = CascadeClassifier(**described["params"])
    for name in _ARRAYS:
        setattr(model, name, arrays[name])
    model.classes_, model.layers_ = np.array(described["classes"]), described["layers"]
    model.n_features_in_, model.usual_distance_ = len(model.mean_), described["usual_distance"]
    tree = described["tree"]
    # Format 1 has one context at most, always at the root.
    contexts = [Node(**node) for node in tree.get("contexts", [tree.get("context")]) if node]
    model.tree_ = Tree([Node(**node) for node in tree["nodes"]], [Leaf(**leaf) for leaf in tree["leaves"]], contexts)
    model.machines_ = [
        {"kernel": kernel} | {name: arrays[f"{name}{index}"] for name in _MACHINE_ARRAYS}
        for index, kernel in enumerate(described["kernels"])
    ]
    model.router_ = model.machines_.pop() if contexts else {}
    return model
