"""How photographs are prepared and augmented, as plain data that recipes and model cards hold."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Preprocessing:
    """From a photograph to a network's input.

    Attributes:
        region: What is kept. `fov` is the FOV's box in its true proportions, scaled so that the FOV's diameter
            is `size[0]`. `fov_box`, `vessel_box` (the box of a given vessel mask) and `whole` are stretched to `size`.
        size: The working scale: width and height in pixels.
        normalisation: `unit` divides by 255. `min_max` maps the darkest and brightest value to 0 and 1.
            `standard` gives each channel mean 0 and deviation 1 inside the FOV, and is 0 outside. `local` does so
            after subtracting the illumination. `relative` is the contrast against the illumination, at a fixed gain,
            so that a smooth or blurred retina's mottling is not amplified.
        gamma: The exponent applied after `unit` or `min_max`.
    """

    region: Literal["fov", "fov_box", "vessel_box", "whole"]
    size: tuple[int, int]
    normalisation: Literal["unit", "min_max", "standard", "local", "relative"]
    gamma: float = 1.0

    @property
    def standardises(self) -> bool:
        return self.normalisation in ("standard", "local", "relative")


@dataclass(frozen=True)
class Augmentation:
    """The largest random change of each kind. Zero turns one off.

    Attributes:
        mirror: Whether half of the pictures are flipped left to right.
        degrees: Rotation either way.
        zoom: Scale, between 1 / (1 + zoom) and 1 + zoom.
        shift: Translation, as a share of the side.
        brightness: Gain of all channels, as a share.
        contrast: Gain around the picture's mean, as a share.
        colour: Gain of each channel alone, as a share.
        mixing: The share of each other channel that is added to a channel or taken from it, for half of the pictures.
        blur: A Gaussian's sigma in pixels, for a quarter of the pictures.
        sharpening: The amount of an unsharp mask, for a quarter of the pictures.
        noise: The deviation of added noise, for a quarter of the pictures.
        grain: The sigma in pixels by which that noise is smoothed, as in a photograph that was enlarged.
        shrinking: The factor by which resolution is lost, for a quarter of the pictures.
        jpeg: The share of the pictures that are compressed, at a JPEG quality from 40 to 90.
        flattening: The share of a wide blur that is taken from each channel, for half of the pictures.
        shading: The deviation of an added slow change in light, for half of the pictures.
        saturation: The share of the pictures in which red is cut off at some level, as by overexposure.
        rim: The share of the pictures that lose all beyond a straight line, as beyond the FOV's edge.
    """

    mirror: bool = True
    degrees: float = 0
    zoom: float = 0
    shift: float = 0
    brightness: float = 0
    contrast: float = 0
    colour: float = 0
    mixing: float = 0
    blur: float = 0
    sharpening: float = 0
    noise: float = 0
    grain: float = 0
    shrinking: float = 0
    jpeg: float = 0
    flattening: float = 0
    shading: float = 0
    saturation: float = 0
    rim: float = 0
