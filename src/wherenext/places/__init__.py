"""From fixes and check-ins to visits at places.

To fit, `observe` a history and `settle` what was observed. To update, `extend` the diary.
`extend` takes the whole diary or any slice that holds the people concerned, and loads each shard
once. `people_in` names those people but loads the shards as well, so for a large history pass
the whole diary. To learn the places again, `recluster` it.

The clusterer for general points is `wherenext.places.adpc.ADPC`; it alone needs scikit-learn.
"""

from wherenext.places.diary import Diary, describe, presence, summarise
from wherenext.places.fitting import Observed, observe, settle
from wherenext.places.reclustering import recluster
from wherenext.places.settings import PlaceSettings
from wherenext.places.updating import extend, people_in

__all__ = [
    "Diary",
    "Observed",
    "PlaceSettings",
    "describe",
    "extend",
    "observe",
    "people_in",
    "presence",
    "recluster",
    "settle",
    "summarise",
]
