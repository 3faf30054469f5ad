import numpy as np
import pytest

from experiments.shipped import views


@pytest.mark.parametrize("seed", range(5))
def test_a_relit_photograph_takes_the_other_colour_and_keeps_its_bright_disc(seed):
    inside = views.circle(96)
    pixels, other = (np.uint8(inside[..., None] * colour) for colour in ([200, 90, 40], [60, 110, 120]))
    pixels[40:50, 60:70] = 255
    relit = views.in_light_of(np.random.default_rng(seed), pixels, other)
    assert relit[48, 25] == pytest.approx([60, 110, 120], abs=15)
    assert (relit[45, 65] > relit[48, 25]).all()
    assert (relit.any(axis=2) == inside).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_flare_lights_the_rim_and_spares_the_centre(seed):
    inside = views.circle(96)
    pixels = np.uint8(inside[..., None] * [120, 60, 30])
    flared = views.with_flare(np.random.default_rng(seed), pixels)
    assert flared[..., 1].max() > 80
    assert (flared[32:64, 32:64] == pixels[32:64, 32:64]).all()
    assert not flared[~inside].any()
