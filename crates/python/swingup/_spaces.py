"""Translating between Gymnasium's spaces and the JSON form of the Rust type `Space`."""

import json
from typing import Any

import numpy as np
from gymnasium import spaces

from swingup._precision import is_unresolved
from swingup._refusal import Refusal

# Many environments write "no bound" as the largest float.
_UNBOUNDED = 1e38
# An action in a Box of integers is discrete if no entry has more values than this.
_MOST_OPTIONS = 64

MASK = "action_mask"
Tree = dict[str, Any]


def observations(space: Any, *, flatten: bool = False, whose: str = "the") -> Tree:
    """Translate an observation space. In one that is to be flattened, no part is an image."""
    if _is_image(space):
        return _array(space, {"image": _image(space.shape)})
    return _observation_part(space, flatten, whose)


def actions(space: Any, whose: str = "the") -> Tree:
    """Translate an action space."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return _discrete(space)
    if parts := _parts(space):
        return {"product": [(key, actions(part, whose)) for key, part in parts]}
    if not isinstance(space, spaces.Box):
        raise Refusal(
            f"{whose} action space {space} is not supported; actions can be Box, Discrete, "
            "MultiDiscrete or MultiBinary, or a Dict or Tuple of those"
        )
    low, high = space.low, space.high
    if space.dtype.kind != "f":
        low, high = low.astype(float), high.astype(float)
        if np.all(high - low < _MOST_OPTIONS):
            return _array(space, _options(high - low + 1, low))
        # Gymnasium turns infinite bounds into the type's extremes, which float32 may overshoot.
        low = np.where(space.bounded_below, low, -np.inf)
        high = np.where(space.bounded_above, high, np.inf)
    if space.dtype != np.float32 and (unresolved := is_unresolved(low, high)).any():
        entry = int(unresolved.argmax())
        raise Refusal(
            f"entry {entry} of {whose} action space runs from {space.low.flat[entry]} to "
            f"{space.high.flat[entry]}, and actions are float32, which is too coarse there; wrap "
            "the environment in `gymnasium.wrappers.TransformAction` to add the offset yourself"
        )
    return _array(space, _box(low, high))


def describe(
    observations: Tree, actions: Tree, *, max_steps: int | None = None, flatten: bool = False
) -> str:
    """Translated spaces as the JSON that the native module's `Description` reads."""
    trees = {"observations": observations, "actions": actions, "max_steps": max_steps}
    return json.dumps({"trees": trees, "flatten": flatten})


def count_options(tree: Tree) -> int:
    """The options of all discrete entries of a translated space: the length of its action mask."""
    [(kind, inner)] = tree.items()
    if kind == "product":
        return sum(count_options(part) for _, part in inner)
    if kind == "array":
        return count_options(inner["entries"])
    return sum(inner["counts"]) if kind == "discrete" else 0


def holds_mask(space: Any) -> bool:
    """Whether an observation space has an action mask among its parts."""
    return isinstance(space, spaces.Dict) and MASK in space.spaces


def with_mask(space: Any, tree: Tree, options: int) -> Tree:
    """`tree`, the translation of `space`, with its action mask marked or else added."""
    mask = {"mask": options}
    if holds_mask(space):
        return {"product": [(key, mask if key == MASK else part) for key, part in tree["product"]]}
    return {"product": [("observation", tree), (MASK, mask)]}


def to_gymnasium(tree: Tree) -> Any:
    """The Gymnasium space of a built-in one, or for a game a dict of them."""
    [(kind, inner)] = tree.items()
    if kind == "box":
        low, high = (np.array(inner[bound], dtype=np.float32) for bound in ("low", "high"))
        return spaces.Box(low, high)
    if kind == "array":
        return _reshaped(to_gymnasium(inner["entries"]), inner["shape"], inner["dtype"])
    if kind == "image":
        shape = [inner[side] for side in ("frames", "height", "width", "channels")]
        return spaces.Box(0, 255, shape[shape[0] == 1 :], np.uint8)
    if kind == "mask":
        return spaces.MultiBinary(inner)
    if kind == "joint":
        return {name: to_gymnasium(part) for name, part in inner}
    if kind == "product":
        parts = [(key, to_gymnasium(part)) for key, part in inner]
        is_tuple = [key for key, _ in parts] == list(range(len(parts)))
        return spaces.Tuple(part for _, part in parts) if is_tuple else spaces.Dict(parts)
    if len(inner["counts"]) == 1:
        return spaces.Discrete(inner["counts"][0], start=inner["starts"][0])
    return spaces.MultiDiscrete(inner["counts"], start=inner["starts"])


def _reshaped(space: Any, shape: list[int], dtype: str) -> Any:
    if isinstance(space, spaces.Box):
        low, high = (bound.reshape(shape).astype(dtype) for bound in (space.low, space.high))
        return spaces.Box(low, high, dtype=dtype)
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return spaces.MultiDiscrete(
        np.reshape(counts, shape), dtype, start=np.reshape(space.start, shape)
    )


def _parts(space: Any) -> list[tuple[Any, Any]]:
    if isinstance(space, spaces.Dict):
        return list(space.items())
    return list(enumerate(space)) if isinstance(space, spaces.Tuple) else []


def _observation_part(space: Any, flatten: bool, whose: str) -> Tree:
    if 0 in (space.shape or ()):
        raise Refusal(f"{whose} observation space {space} is empty")
    if _is_image(space) and not flatten:
        return observations(space)
    if isinstance(space, spaces.Box):
        return _array(space, _box(space.low, space.high))
    if isinstance(space, spaces.MultiBinary):
        return _array(space, _box(np.zeros(space.shape), np.ones(space.shape)))
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return _discrete(space)
    if parts := _parts(space):
        return {"product": [(key, _observation_part(part, flatten, whose)) for key, part in parts]}
    raise Refusal(
        f"{whose} observation space {space} is not supported; observations can be Box, Discrete, "
        "MultiDiscrete or MultiBinary, or a Dict or Tuple of those"
    )


def _array(space: Any, entries: Tree) -> Tree:
    return {"array": {"shape": space.shape, "dtype": space.dtype.name, "entries": entries}}


def _discrete(space: Any) -> Tree:
    if isinstance(space, spaces.MultiBinary):
        counts, starts = np.full(space.shape, 2), np.zeros(space.shape, int)
    else:
        counts, starts = space.n if isinstance(space, spaces.Discrete) else space.nvec, space.start
    entries = _options(counts, starts)
    return entries if isinstance(space, spaces.Discrete) else _array(space, entries)


def _options(counts: Any, starts: Any) -> Tree:
    counts, starts = (np.ravel(numbers).astype(np.int64).tolist() for numbers in (counts, starts))
    return {"discrete": {"counts": counts, "starts": starts}}


def _box(low: Any, high: Any) -> Tree:
    """Bounds are rounded inward, so that a clipped action stays inside bounds of 64 bits."""
    wide = np.array([np.ravel(low), np.ravel(high)], dtype=float)
    nearest = np.where(abs(wide) < _UNBOUNDED, wide, np.copysign(np.inf, wide)).astype(np.float32)
    is_outside = np.isfinite(nearest) & [nearest[0] < wide[0], nearest[1] > wide[1]]
    inward = np.nextafter(nearest, np.array([[np.inf], [-np.inf]], np.float32))
    rounded = np.where(is_outside, inward, nearest)
    # Bounds with no float32 between them would cross.
    low, high = np.where(rounded[0] <= rounded[1], rounded, nearest).tolist()
    return {"box": {"low": list(map(repr, low)), "high": list(map(repr, high))}}


def _is_image(space: Any) -> bool:
    return (
        isinstance(space, spaces.Box)
        and space.dtype == np.uint8
        and 2 <= len(space.shape) <= 4
        and bool(np.all(space.low == 0) and np.all(space.high == 255))
    )


def _image(shape: tuple[int, ...]) -> dict[str, int]:
    """Of three axes, the shorter of the outer two counts the channels or the frames."""
    if len(shape) == 2:
        shape = (1, *shape, 1)
    elif len(shape) == 3:
        shape = (*shape, 1) if shape[0] < shape[2] else (1, *shape)
    elif shape[1] < shape[3]:
        shape = (shape[0] * shape[1], *shape[2:], 1)
    return dict(zip(("frames", "height", "width", "channels"), shape, strict=True))
