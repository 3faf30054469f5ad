from itertools import combinations

from experiments.shipped import sets
from fundus_core.datasets.samples import PARTS
from fundus_core.imaging.identity import Identity, Known
from fundus_core.parallel import map_ahead


def test_no_photograph_of_odir_has_a_copy_in_a_later_part(data):
    table = sets.odir(data("ODIR-5K").parent)

    def identity(sample):
        photograph = sample.open()
        return Identity.of(photograph.pixels, photograph.fov)

    parts = [list(map_ahead(identity, table["sample"][table["part"] == part])) for part in PARTS]
    assert [len(part) > 800 for part in parts] == [True] * 3
    for earlier, later in combinations(parts, 2):
        assert not any(map(Known(later).__contains__, earlier))
