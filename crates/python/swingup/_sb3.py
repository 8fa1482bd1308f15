"""Converting a Stable-Baselines3 model. Neither it nor PyTorch is imported here."""

from typing import Any

import gymnasium as gym
import numpy as np

from swingup import _native, _spaces
from swingup._native import Policy

_INSTEAD = 'record its episodes and clone them with `train("bc", ...)` instead'


def from_sb3(model: Any, vec_normalize: Any = None) -> Policy:
    """The policy of a loaded Stable-Baselines3 model with an `MlpPolicy`.

    Its `act` takes raw observations, and gives what `model.predict(..., deterministic=True)` does.
    It has no critic, and is an `init` for any algorithm with the same `network` settings.

    Args:
        model: A PPO, A2C, DQN, DDPG, TD3 or SAC model.
        vec_normalize: The `VecNormalize` that it was trained with, if that is not its environment.
    """
    description = _description(model.observation_space, model.action_space)
    modules, is_squashed = _actor(model.policy)
    layers, uses_tanh = _layers(modules)
    deviation = 1.0
    if isinstance(model.action_space, gym.spaces.Box) and not is_squashed:
        # The original gives actions in the environment's units, and ours lie in [-1, 1].
        low, high = (bound.ravel() for bound in (model.action_space.low, model.action_space.high))
        middle, reach = low / 2 + high / 2, np.where(high > low, high / 2 - low / 2, 1)
        weight, bias = layers[-1]
        layers[-1] = weight / reach[:, None], (bias - middle) / reach
        deviation = float(np.mean(np.exp(_array(model.policy.log_std)) / reach))
    weights = _normalizer(model, vec_normalize or model.get_vec_normalize_env())
    blank = _native.blank_policy(
        description,
        f"Stable-Baselines3's {type(model).__name__}",
        hidden=[len(bias) for _, bias in layers[:-1]],
        uses_tanh=uses_tanh,
        is_squashed=is_squashed,
        deviation=deviation,
        normalizes=bool(weights),
    )
    for index, (weight, bias) in enumerate(layers):
        weights |= {f"actor.layers.{index}.weight": weight, f"actor.layers.{index}.bias": bias}
    return blank.with_weights(weights)


def _description(observations: Any, actions: Any) -> str:
    for space in (observations, actions):
        is_real = isinstance(space, gym.spaces.Box) and np.issubdtype(space.dtype, np.floating)
        if not (is_real or isinstance(space, gym.spaces.Discrete | gym.spaces.MultiDiscrete)):
            raise ValueError(
                f"only Discrete, MultiDiscrete and a Box of floats convert, not {space}; {_INSTEAD}"
            )
    return _spaces.describe(_spaces.observations(observations), _spaces.actions(actions))


def _actor(policy: Any) -> tuple[list[Any], bool]:
    """The modules from the observation to the action, and whether tanh follows them."""
    owner = getattr(policy, "actor", getattr(policy, "q_net", policy))
    extractor = type(getattr(owner, "features_extractor", None)).__name__
    kind = type(policy).__name__
    if extractor == "FlattenExtractor":
        if kind == "ActorCriticPolicy":
            return [*policy.mlp_extractor.policy_net, policy.action_net], policy.squash_output
        if kind == "DQNPolicy":
            return list(owner.q_net), False
        if kind == "SACPolicy":
            return [*owner.latent_pi, owner.mu], True
        if kind == "TD3Policy":
            # Its last module is the tanh that bounds the action.
            return list(owner.mu)[:-1], True
    raise ValueError(
        f"only the MlpPolicy of PPO, A2C, DQN, DDPG, TD3 and SAC converts, not a {kind} with a "
        f"{extractor}; {_INSTEAD}"
    )


def _layers(modules: list[Any]) -> tuple[list[tuple[np.ndarray, np.ndarray]], bool]:
    """Each linear layer's weight and bias, and whether tanh is the activation."""
    names = [type(module).__name__ for module in modules]
    activation = names[1] if len(names) > 1 else "ReLU"
    expected = ["Linear", activation] * (len(names) // 2) + ["Linear"]
    if activation not in ("ReLU", "Tanh") or names != expected:
        raise ValueError(f"only linear layers with ReLU or Tanh between them convert, not {names}")
    layers = [(_array(linear.weight), _array(linear.bias)) for linear in modules[::2]]
    return layers, activation == "Tanh"


def _array(tensor: Any) -> np.ndarray:
    return np.asarray(tensor.detach().cpu().numpy(), dtype=float)


def _normalizer(model: Any, vec_normalize: Any) -> dict[str, np.ndarray]:
    if vec_normalize is None:
        # An on-policy model has this only under a `VecNormalize`. The others leave no such sign.
        if hasattr(model, "rollout_buffer") and model._last_original_obs is not None:
            raise ValueError(
                "the model was trained under a VecNormalize; load that with `VecNormalize.load`, "
                "and pass it as `vec_normalize`"
            )
        return {}
    if not vec_normalize.norm_obs:
        return {}
    mean, variance = vec_normalize.obs_rms.mean.ravel(), vec_normalize.obs_rms.var.ravel()
    return {
        "normalizer.mean": mean,
        "normalizer.scale": 1 / np.sqrt(variance + vec_normalize.epsilon),
        "normalizer.clip": np.full_like(mean, vec_normalize.clip_obs),
    }
