"""What every model promises, as checks on simulated people that any model can be put through.

    wn.check_model(MyModel())

Each of `CHECKS` takes a `Trial` of a model, so a test suite can also run them one by one.
"""

from wherenext.checks import leaks, serving
from wherenext.checks.trial import Trial
from wherenext.errors import ContractError
from wherenext.models.base import Model

CHECKS = (
    leaks.target_is_not_read,
    leaks.later_visits_are_not_read,
    leaks.later_fixes_are_not_read,
    serving.served_equals_scored,
    serving.saving_changes_nothing,
    serving.updates_add_up,
    serving.probabilities_add_up,
    serving.steps_and_reasons_are_given,
    serving.forgetting_leaves_nothing,
)

__all__ = ["CHECKS", "Trial", "check_model"]


def check_model(model: str | Model) -> None:
    """Run every check. A `ContractError` lists those that fail, and is caused by the first."""
    trial, failures = Trial(model), {}
    for check in CHECKS:
        try:
            check(trial)
        except Exception as error:  # whatever a model raises, the other checks still tell something
            failures[check.__name__] = error
    if failures:
        lines = [f"{trial.model.name} fails {len(failures)} of {len(CHECKS)} checks:"]
        for name, failure in failures.items():
            kind = "" if isinstance(failure, ContractError) else f"{type(failure).__name__}: "
            lines.append(f"  {name}: {kind}{failure}")
        raise ContractError("\n".join(lines)) from next(iter(failures.values()))
