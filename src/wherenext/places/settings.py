"""What counts as a stay and as a place."""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, get_args

from wherenext.errors import InputError

Method = Literal["stays", "tdado"]


@dataclass(frozen=True)
class PlaceSettings:
    """How fixes become visits.

    Attributes:
        method: Whether places are the density peaks of stays, or of TD-ADO feature points.
        radius_m: How far a fix may lie from its stay's centre, and a stay from its place's.
        min_stay: The shortest stop that is a visit.
    """

    method: Method = "stays"
    radius_m: float = 100.0
    min_stay: timedelta = timedelta(minutes=5)

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(f"Unknown method {self.method!r}. Use stays or tdado.")
        if not (isinstance(self.radius_m, int | float) and 0 < self.radius_m < math.inf):
            raise InputError(f"The radius must be a number of metres above 0: {self.radius_m!r}.")
        if not (isinstance(self.min_stay, timedelta) and self.min_stay > timedelta(0)):
            raise InputError(f"The shortest stay must be a timedelta above 0: {self.min_stay!r}.")
