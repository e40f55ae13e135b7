"""Synthetic master fingerprints, and impressions of them with ground truth."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from fpwb.common import Declaration, Parameters, check_array, declare_parameter
from fpwb.core import CLASS_NAMES, PATTERNS, Fingerprint
from fpwb.prints import growth, orientation_model
from fpwb.prints.ink import Ink, make_smooth_noise, render_ink
from fpwb.prints.orientation_model import CENTER, SHAPE, RandomField, as_points, as_rows, make_grid_points
from fpwb.prints.truth import BLOCK_SIZE, Truth, select_foreground_rows, upsample_blocks

_NO_SLIP_RADIUS = 130  # px of skin that stay fixed under a lateral force


@dataclass(frozen=True)
class FingerSettings(Parameters):
    """Parameters of one synthetic finger. Equal settings give the same finger."""

    pattern: str = declare_parameter(
        "L", "Pattern class.", choices=PATTERNS, label="pattern class", choice_labels=(*CLASS_NAMES.values(),)
    )
    seed: int = declare_parameter(0, "Random seed, which identifies the finger.", low=0, high=999_999)
    period: float = declare_parameter(9.4, "Mean ridge period.", unit="px", low=8, high=13)
    spots: int = declare_parameter(300, "Increases minutia count.", label="seed points", low=20, high=2000)
    passes: int = declare_parameter(16, "Gabor filter iterations. Too few leave gaps.", low=1, high=40)

    def make_rng(self) -> np.random.Generator:
        """Return this finger's random generator. The orientation model consumes its first values."""
        return np.random.default_rng([self.seed, PATTERNS.index(self.pattern)])


@dataclass(frozen=True)
class ImpressionSettings(Parameters):
    """Variation between the impressions of one finger."""

    shift: float = declare_parameter(28.0, "Maximum translation.", unit="px", low=0, high=80)
    turn: float = declare_parameter(14.0, "Maximum rotation.", unit="degrees", low=0, high=180)
    warp: float = declare_parameter(2.5, "RMS elastic distortion per axis.", unit="px", low=0, high=6)
    stretch: float = declare_parameter(0.0, "Distortion by a lateral force.", unit="px", low=0, high=40)
    contact: float = declare_parameter(0.96, "Relative size of the contact area.", low=0.4, high=1)
    variety: float = declare_parameter(0.6, "Random variation of the `ink` settings.", low=0, high=1)
    ink: Ink = Ink()


@dataclass(frozen=True, eq=False)
class Finger:
    """A noise-free master fingerprint, as `grow_finger` returns it.

    Parameters
    ----------
    settings : FingerSettings
        The settings that generated it.
    model : OrientationModel
        Its orientation field.
    states : list of ndarray
        The seed points, then the pattern after each filter pass, at half resolution.
    """

    settings: FingerSettings
    model: orientation_model.OrientationModel = field(repr=False)
    states: list[np.ndarray] = field(repr=False)

    @property
    def cores(self) -> np.ndarray:
        """Core positions as (x, y) rows, in pixels."""
        return as_rows(self.model.cores)

    @property
    def deltas(self) -> np.ndarray:
        """Delta positions as (x, y) rows, in pixels."""
        return as_rows(self.model.deltas)

    @cached_property
    def wave(self) -> np.ndarray:
        """The final pattern: about 1 on ridges and -1 in valleys.

        It is binarized and then smoothed, so that each minutia has an unambiguous type.
        """
        rng, pixels = np.random.default_rng(self.settings.seed), make_grid_points(SHAPE, 1)
        x, y = (axis + 0.4 * make_smooth_noise(rng, SHAPE, 13) for axis in (pixels.real, pixels.imag))
        pattern = cv2.remap(growth.upsample_state(self.states[-1]), x, y, cv2.INTER_CUBIC)
        return smooth_ridges(np.tanh(12 * pattern))

    @cached_property
    def minutiae(self) -> np.ndarray:
        """The master's minutiae, in the format of `Truth.minutiae`."""
        return select_foreground_rows(growth.find_true_minutiae(self.wave > 0), _make_finger_depth() > 0)

    def picture(self, after: int = -1) -> np.ndarray:
        """Render the ridge pattern at one stage of its growth.

        Parameters
        ----------
        after : int
            Number of completed filter passes. By default, all.

        Returns
        -------
        (480, 416) uint8 array
        """
        wave = growth.upsample_state(self.states[min(after, len(self.states) - 1)])
        coverage = np.clip(2.5 * wave / wave.max(), 0, 1) * np.clip(_make_finger_depth() / 4, 0, 1)
        return (250 - 220 * coverage).astype(np.uint8)


def smooth_ridges(ridges: np.ndarray) -> np.ndarray:
    """Smooth a binary pattern of 1 and -1 into a wave of about the same amplitude."""
    return 1.15 * cv2.GaussianBlur(ridges, (0, 0), 1.3)


def grow_finger(
    settings: FingerSettings | None = None, cores: ArrayLike | None = None, deltas: ArrayLike | None = None
) -> Finger:
    """Generate a master fingerprint by iterative Gabor filtering along a random orientation field.

    Parameters
    ----------
    settings : FingerSettings, optional
        Pattern class, seed and ridge period.
    cores, deltas : (n, 2) array_like, optional
        Positions (x, y) in pixels that replace the random ones. n is 0 for an arch, 2 for a whorl, else 1.

    Returns
    -------
    Finger

    References
    ----------
    R. Cappelli, D. Maio and D. Maltoni, "Synthetic fingerprint-database generation", ICPR 2002.

    B. G. Sherlock and D. M. Monro, "A model for interpreting fingerprint topology", Pattern Recognition
    26(7), 1993.
    """
    settings = settings or FingerSettings()
    rng, points = settings.make_rng(), make_grid_points(SHAPE, growth.GRID_STEP)
    model = orientation_model.draw_orientation_model(settings.pattern, rng)
    model = replace(model, cores=_override_points("cores", model.cores, cores))
    model = replace(model, deltas=_override_points("deltas", model.deltas, deltas))
    # The ridge period increases from the fingertip to the flexion crease.
    trend = 1 + 0.11 * np.tanh((points.imag - model.crease + 130) / 70)
    relative_period = trend + 0.03 * make_smooth_noise(rng, points.shape, 35)
    period = settings.period * relative_period / relative_period.mean()
    seeds = np.zeros(points.shape, np.float32)
    seeds.flat[rng.integers(seeds.size, size=settings.spots)] = 1
    states = growth.grow_ridges(seeds, model.compute_orientation(points), period, settings.passes)
    return Finger(settings, model, states)


def _override_points(name: str, defaults: tuple[complex, ...], rows: ArrayLike | None) -> tuple[complex, ...]:
    if rows is None:
        return defaults
    rows = np.reshape(rows, (-1, 2)) if np.shape(rows) in ((0,), (2,)) else rows
    return tuple(as_points(check_array(rows, name, (len(defaults), 2))).tolist())


def _compute_depth(points: np.ndarray, center: complex = CENTER, scale: float = 1) -> np.ndarray:
    """Approximate each point's distance in pixels inside a superellipse, which is rounder at the tip."""
    offset, (height, width) = points - center, SHAPE
    x, y = abs(offset.real) / (width / 2 - 22), abs(offset.imag) / (height / 2 - 8)
    exponent = np.where(offset.imag < 0, np.float32(2.3), np.float32(3.4))
    return (scale - (x**exponent + y**exponent) ** (1 / exponent)) * width / 2


@cache
def _make_finger_depth() -> np.ndarray:
    """Return each pixel's distance inside the outline of the whole finger."""
    return upsample_blocks(_compute_depth(make_grid_points(SHAPE, BLOCK_SIZE)))


@dataclass(frozen=True)
class Placement:
    """The map between image and skin coordinates: a translation, a rotation and an elastic distortion.

    `slip` is the displacement of the finger's periphery relative to its center, under a lateral force.
    """

    translation: complex
    rotation: complex
    distortion_sigma: float
    distortion: tuple[RandomField, RandomField]
    slip: complex = 0

    def to_skin(self, points: np.ndarray) -> np.ndarray:
        """Map image points to the master fingerprint."""
        offset = points - CENTER - self.translation
        slip = self.slip * (1 - np.exp(-np.square(np.abs(offset) / _NO_SLIP_RADIUS)))
        distortion = self.distortion_sigma * (self.distortion[0](points) + 1j * self.distortion[1](points))
        return offset * self.rotation + CENTER + (distortion + slip)

    def to_image(self, points: np.ndarray) -> np.ndarray:
        """Invert `to_skin` by fixed-point iteration."""
        estimate = points
        for _ in range(10):
            estimate = estimate + (points - self.to_skin(estimate)) / self.rotation
        return estimate

    def map_angles(self, points: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """Map directions on the skin, in counter-clockwise radians, to the image at these image points."""
        dx, dy = (self.to_skin(points + step) - self.to_skin(points - step) for step in (1, 1j))
        return _map_directions(dx, dy, angles)


def _map_directions(dx: np.ndarray, dy: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Map `angles` from the skin to the image, given the partial derivatives of the skin coordinates."""
    normal = np.cos(angles) + 1j * np.sin(angles)
    return np.arctan2((dx * normal).imag, (dy * normal).imag)


def draw_placement(settings: ImpressionSettings, rng: np.random.Generator) -> Placement:
    """Draw a random placement within the limits of `settings`."""
    translation = complex(*rng.uniform(-1, 1, 2)) * settings.shift
    rotation = complex(np.exp(1j * np.radians(rng.uniform(-1, 1) * settings.turn)))
    distortion = RandomField.draw_waves(rng, 380), RandomField.draw_waves(rng, 380)
    slip = settings.stretch and settings.stretch * complex(np.exp(2j * np.pi * rng.random()))
    return Placement(translation, rotation, settings.warp, distortion, slip)


def press(
    finger: Finger, settings: ImpressionSettings | None = None, impression: int = 1, with_truth: bool = True
) -> Fingerprint:
    """Render one impression of a master fingerprint.

    Parameters
    ----------
    finger : Finger
        Master fingerprint from `grow_finger`.
    settings : ImpressionSettings, optional
        Limits of the placement and the degradations.
    impression : int
        Impression number from 0 to 999,999, which seeds the random variation.
    with_truth : bool
        Compute the ground truth.

    Returns
    -------
    Fingerprint
        A 480 x 416 image at 500 dpi, with its finger, impression and class labels.
    """
    settings = settings or ImpressionSettings()
    impression = Declaration(1, "", low=0, high=999_999).check_value("impression", impression)
    pattern, seed = finger.settings.pattern, finger.settings.seed
    rng = np.random.default_rng([seed, PATTERNS.index(pattern), 1, impression])
    placement, blocks = draw_placement(settings, rng), make_grid_points(SHAPE, BLOCK_SIZE)
    skin_points, contact_center = placement.to_skin(blocks), CENTER + complex(*rng.normal(0, 9, 2))
    contact_depth = _compute_depth(skin_points, contact_center, settings.contact * rng.uniform(0.92, 1.08))
    contact_depth = contact_depth + 3 * make_smooth_noise(rng, blocks.shape, 20)
    depth = upsample_blocks(np.minimum(contact_depth, _compute_depth(skin_points)))
    # Interpolating displacements instead of positions avoids errors at the image border.
    displacement, pixels = skin_points - blocks, make_grid_points(SHAPE, 1)
    x, y = (component(pixels) + upsample_blocks(component(displacement)) for component in (np.real, np.imag))
    wave = cv2.remap(finger.wave, x, y, cv2.INTER_CUBIC)
    image = render_ink(wave, depth, _draw_ink(settings, rng), rng)
    truth = _make_truth(finger, placement, skin_points, depth > 0, wave > 0) if with_truth else None
    classes, label = orientation_model.get_model_classes(finger.model, pattern), f"{pattern}{seed}"
    name = f"{label}_{impression}"
    return Fingerprint(image, 500, name, finger=label, impression=impression, classes=classes, truth=truth)


def _draw_ink(settings: ImpressionSettings, rng: np.random.Generator) -> Ink:
    """Vary `settings.ink`. Pressure correlates positively with smudge, and negatively with dryness."""
    ink, (force, severity) = settings.ink, settings.variety * rng.uniform(-1, 1, 2)
    return ink.replace(
        pressure=np.clip(ink.pressure + 0.7 * force, -1, 1),
        dryness=np.clip(ink.dryness * (1 + severity - 0.6 * force), 0, 1),
        smudge=np.clip(ink.smudge * (1 + severity + 0.6 * force), 0, 1),
        noise=min(ink.noise * (1 + 0.6 * severity), 1),
        creases=min(round(ink.creases * (1 + severity)), 20),
    )


def _make_truth(
    finger: Finger, placement: Placement, skin_points: np.ndarray, mask: np.ndarray, ridges: np.ndarray
) -> Truth:
    """Map the master's features to the image. `skin_points` are the blocks' positions on the master."""
    tables = finger.cores, finger.deltas, finger.minutiae
    points = placement.to_image(np.concatenate(list(map(as_points, tables))))
    cores, deltas, points = np.split(points, np.cumsum([len(finger.cores), len(finger.deltas)]))
    angles = np.degrees(placement.map_angles(points, np.radians(finger.minutiae[:, 2]))) % 360
    minutiae = np.c_[as_rows(points), angles, finger.minutiae[:, 3:], np.arange(len(points))]
    tables = as_rows(cores), as_rows(deltas), minutiae
    cores, deltas, minutiae = (select_foreground_rows(rows, mask) for rows in tables)
    dy, dx = np.gradient(skin_points, edge_order=2)
    orientation = _map_directions(dx, dy, finger.model.compute_orientation(skin_points)) % np.pi
    center, ids = CENTER + placement.translation, minutiae[:, 5].astype(int)
    pose = center.real, center.imag, float(np.angle(placement.rotation, deg=True))
    pattern = finger.settings.pattern
    return Truth(pattern, cores, deltas, minutiae[:, :5], mask, orientation, ridges & mask, ids, pose)


def synthetic_print(
    pattern: str = "L", seed: int = 0, impression: int = 1, settings: ImpressionSettings | None = None
) -> Fingerprint:
    """Generate a finger and render one impression of it; see `grow_finger` and `press`.

    Parameters
    ----------
    pattern : {"A", "L", "R", "T", "W"}
        Pattern class.
    seed : int
        Random seed of the finger.
    impression : int
        Impression number. Prints with equal `pattern` and `seed` are mated.
    settings : ImpressionSettings, optional
        Limits of the placement and the degradations.

    Returns
    -------
    Fingerprint
        A 480 x 416 image at 500 dpi, with `truth`.
    """
    return press(grow_finger(FingerSettings(pattern, seed)), settings, impression)
