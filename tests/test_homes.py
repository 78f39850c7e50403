from datetime import timedelta

import polars as pl
import pytest
from making import MONDAY, sequence

from wherenext.privacy import homes_in
from wherenext.tables import VISITS, conform


@pytest.mark.parametrize(("nights", "homes"), [(4, []), (12, ["building"])])
def test_a_hotel_is_nobodys_home_and_a_hall_of_residence_is(nights, homes):
    sleepers = (
        sequence(["building"] * nights, str(number), MONDAY, every=timedelta(days=1))
        for number in range(30)
    )
    visits = pl.concat(sleepers).with_columns(end=pl.col("start") + timedelta(hours=7))
    assert homes_in(conform(visits, VISITS)).to_list() == homes
