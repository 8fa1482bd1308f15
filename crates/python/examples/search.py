"""Search PPO's settings with Optuna, which prunes unpromising trials."""

import argparse

import optuna

import swingup


def search(env: str, trials: int, steps: int) -> optuna.Study:
    """The study, after `trials` runs of at most `steps` steps."""

    def objective(trial: optuna.Trial) -> float:
        config = {
            "agent.learning_rate": trial.suggest_float("learning_rate", 1e-5, 1e-2, log=True),
            "agent.gamma": 1 - trial.suggest_float("1 - gamma", 1e-3, 0.2, log=True),
            "agent.epochs": trial.suggest_int("epochs", 1, 10),
        }

        def prune(metrics: dict[str, float]) -> None:
            if "eval_return" in metrics:
                trial.report(metrics["eval_return"], int(metrics["step"]))
                if trial.should_prune():
                    raise optuna.TrialPruned

        run = swingup.train(
            "ppo",
            env,
            steps=steps,
            seed=trial.number,
            config=config,
            callback=prune,
            out=False,
            progress=False,
        )
        assert run.score is not None
        return run.score

    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=0),
        pruner=optuna.pruners.MedianPruner(n_warmup_steps=steps // 4),
    )
    study.optimize(objective, n_trials=trials, catch=[swingup.DivergedError])
    return study


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env", nargs="?", default="acrobot")
    parser.add_argument("trials", nargs="?", type=int, default=30)
    parser.add_argument("steps", nargs="?", type=int, default=100_000)
    args = parser.parse_args()
    study = search(args.env, args.trials, args.steps)
    pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
    print(f"best score {study.best_value:.1f} with {study.best_params}; {len(pruned)} pruned")
