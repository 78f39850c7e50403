"""Write signals.md from the declarations of the signals: `make docs`."""

import inspect
from pathlib import Path

from wherenext.signals import chain, memory
from wherenext.signals.needs import MODULES

INTRODUCTION = """\
# Signals

<!-- Written by `make docs` from src/wherenext/signals/. Edit the declarations there. -->

A signal is one number about one candidate place at one query. [A model](models.md#your-own-model)
names the families that it needs, as in `Needs(families=("habit",), order=2)`, and reads a signal
as `batch["share"]`. The `memory` family always comes, and `order` brings `chain`.

A signal that cannot be known is NaN. A person with no visits gets only `crowd` and `friends`, and
zeros for the rest. A signal marked * describes the query, so all of its candidates share it.
`tests/signals/references.py` gives the exact definitions in plain Python.
"""


def page() -> str:
    sections = [INTRODUCTION]
    for family, module in {"memory": memory, "chain": chain, **MODULES}.items():
        about = inspect.cleandoc(vars(module.Column).get("__doc__") or module.__doc__)
        rows = [
            f"| `{signal.name}`{' *' * signal.is_of_the_query} | {signal.meaning} |\n"
            for signal in module.Column
        ]
        sections.append(
            f"## {family}\n\n{about}\n\n| Signal | Meaning |\n|---|---|\n{''.join(rows)}"
        )
    return "\n".join(sections)


if __name__ == "__main__":
    Path(__file__).with_name("signals.md").write_text(page())
