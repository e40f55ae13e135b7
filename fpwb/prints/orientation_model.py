"""A parametric orientation field for synthetic fingers.

Points are complex numbers x + iy, in the pixels of a HEIGHT x WIDTH image, with y downwards.
"""

from dataclasses import dataclass, replace

import numpy as np

SHAPE = HEIGHT, WIDTH = 480, 416
CENTER = complex(WIDTH / 2, HEIGHT / 2)


def make_grid_points(shape: tuple[int, ...], step: int) -> np.ndarray:
    """Return the centers of the `step` x `step` blocks that cover an image of this `shape`."""
    y, x = ((np.arange(-(-size // step), dtype=np.float32) + 0.5) * step - 0.5 for size in shape)
    return x + np.complex64(1j) * y[:, None]


def as_points(rows: np.ndarray) -> np.ndarray:
    """Convert rows that start with x and y to complex points."""
    return rows[:, 0] + 1j * rows[:, 1]


def as_rows(points: np.ndarray | tuple[complex, ...]) -> np.ndarray:
    """Convert complex points to float32 (x, y) rows."""
    return np.column_stack([np.real(points), np.imag(points)]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class RandomField:
    """A smooth random function of position with mean 0 and variance 1: a sum of plane waves."""

    waves: np.ndarray  # rows: x wavenumbers, y wavenumbers, phases

    @classmethod
    def draw_waves(cls, rng: np.random.Generator, wavelength: float, count: int = 6) -> RandomField:
        """Draw `count` plane waves, with wavenumbers within 40% of that of `wavelength` pixels."""
        angle, phase = rng.uniform(0, 2 * np.pi, (2, count))
        wavenumber = 2 * np.pi / wavelength * rng.uniform(0.6, 1.4, count)
        return cls(np.array([wavenumber * np.cos(angle), wavenumber * np.sin(angle), phase], np.float32))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        kx, ky, phase = self.waves.reshape(3, -1, *(1,) * points.ndim)
        wave_sum = np.cos(kx * points.real.copy() + ky * points.imag.copy() + phase).sum(axis=0)
        return wave_sum * (2 / self.waves.shape[1]) ** 0.5


@dataclass(frozen=True, eq=False)
class OrientationModel:
    """Sherlock and Monro's zero-pole model of cores and deltas, added to the field of a plain arch."""

    center: complex  # of the arch, or of the whorl's spiral
    crease: float  # row of the flexion crease, where ridges are horizontal
    tip_slope: float  # gain of the ridge slope on both sides of the fingertip
    arch_slope: float  # ridge slope on the flanks of the arch, in radians
    arch_width: float  # px over which that slope changes sign
    arch_extent: tuple[float, float, float]  # px over which the arch decays: laterally, upwards, downwards
    arch_shear: float  # shear of the arch's axis, in columns per row
    noise_amplitude: float  # radians
    noise: RandomField
    cores: tuple[complex, ...] = ()
    deltas: tuple[complex, ...] = ()
    core_elongation: float = 0.0  # 0 gives parabolic ridges around a core; 0.6 gives parallel-sided U shapes
    spiral_angle: float = 0.0  # radians by which a whorl's ridges deviate from circles

    def compute_orientation(self, points: np.ndarray) -> np.ndarray:
        """Evaluate the ridge orientation, in radians in [0, pi), counter-clockwise on screen."""
        clockwise_angle = self._evaluate_zero_pole(points)
        for core in self.cores:
            direction = 2 * float(self._evaluate_zero_pole(np.array([core + 1e-3]))[0])
            offset = points - core
            weight = np.exp(-((abs(offset) / 130) ** 2))
            clockwise_angle -= self.core_elongation * np.sin(np.angle(offset) - direction) * weight
        return -clockwise_angle % np.pi

    def _evaluate_zero_pole(self, points: np.ndarray) -> np.ndarray:
        """Return clockwise angles. A reflection of each singular point keeps the crease horizontal."""
        angle = self._evaluate_arch(points) + self.noise_amplitude * self.noise(points)
        angle += self.spiral_angle * np.exp(-((abs(points - self.center) / 70) ** 2))
        for poincare_index, singular_points in ((0.5, self.cores), (-0.5, self.deltas)):
            for point in singular_points:
                reflection = complex(point.real, 2 * max(self.crease, point.imag + 40) - point.imag)
                angle += poincare_index * np.angle((points - point) * (points - reflection))
        return angle

    def _evaluate_arch(self, points: np.ndarray) -> np.ndarray:
        """Return the clockwise angles of a plain arch: horizontal at the crease, convex at the fingertip."""
        offset = points - self.center
        x = offset.real - self.arch_shear * offset.imag
        height = np.clip((self.crease - points.imag) / 380, -0.1, 1.3)
        tip_angle = np.arctan(self.tip_slope * height * offset.real / 170)
        width = self.arch_width + np.maximum(0.1 * offset.imag, -0.25 * offset.imag)
        x_extent, top_extent, bottom_extent = self.arch_extent
        y = np.maximum(offset.imag / bottom_extent, -offset.imag / top_extent)
        decay = np.exp(-((x / x_extent) ** 2) - y**2)
        return tip_angle + self.arch_slope * np.tanh(x / width) * decay


def make_polar_offset(distance: float, degrees: float) -> complex:
    """Return an offset of `distance` pixels downwards, rotated to the right by `degrees`."""
    return complex(1j * distance * np.exp(-1j * np.radians(degrees)))


def draw_orientation_model(pattern: str, rng: np.random.Generator) -> OrientationModel:
    """Draw a random model of one pattern class. A left loop has its delta on the right."""
    if pattern == "W":
        deltas = (make_polar_offset(rng.uniform(125, 185), sign * rng.uniform(36, 58)) for sign in (-1, 1))
        return draw_whorl_model(make_polar_offset(rng.uniform(12, 85), rng.normal(0, 26)), tuple(deltas), rng)
    if pattern == "A":
        return _draw_arch_model(rng)
    if pattern == "T":
        return draw_loop_model(make_polar_offset(6 + 80 * rng.random() ** 1.6, rng.uniform(-14, 14)), rng)
    sign = 1 if pattern == "L" else -1
    delta_offset = make_polar_offset(28 + 160 * rng.random() ** 1.25, sign * rng.uniform(27, 52))
    return draw_loop_model(delta_offset, rng)


def get_model_classes(model: OrientationModel, pattern: str) -> tuple[str, ...]:
    """Return the pattern class and, for a borderline model, a secondary class as in NIST-4."""
    if pattern in "AW":
        return (pattern,)
    offset = model.deltas[0] - model.cores[0]
    if pattern != "T":
        return (pattern, "T") if abs(offset.real) < 25 else (pattern,)
    if abs(offset.real) > 10:
        return "T", "L" if offset.real > 0 else "R"
    return ("T", "A") if abs(offset) < 12 else ("T",)


def draw_loop_model(delta_offset: complex, rng: np.random.Generator) -> OrientationModel:
    """Draw a loop or tented arch with this offset from core to delta. An offset of 0 gives a plain arch."""
    arch, dx, distance = _draw_arch_model(rng), delta_offset.real, abs(delta_offset)
    if not delta_offset:
        return arch
    center = arch.center + 0.15 * dx
    core = center - complex(0.55 * dx, 0.45 * delta_offset.imag)
    return replace(
        arch,
        cores=(core,),
        deltas=(core + delta_offset,),
        center=center,
        crease=max(arch.crease, (core + delta_offset).imag + 90),
        core_elongation=distance / 700 + rng.uniform(-0.05, 0.2),
        arch_slope=arch.arch_slope * (1 - distance / 400 - abs(dx) / 450),
        arch_width=arch.arch_width + abs(dx) / 6,
        arch_shear=arch.arch_shear * min(1, 0.3 + abs(dx) / 50) + dx / 700,
    )


def draw_whorl_model(
    axis: complex, deltas: tuple[complex, ...], rng: np.random.Generator
) -> OrientationModel:
    """Draw a whorl, or a twin loop if `axis`, from core to core, is long. `deltas` are offsets."""
    arch = _draw_arch_model(rng)
    center = arch.center - 30j
    return replace(
        arch,
        cores=(center - axis / 2, center + axis / 2),
        deltas=tuple(center + delta for delta in deltas),
        center=center,
        crease=center.imag + max(delta.imag for delta in deltas) + rng.uniform(60, 150),
        tip_slope=0.7 * arch.tip_slope,
        core_elongation=rng.uniform(0.2, 0.55),
        arch_slope=rng.normal(0.1, 0.12),
        spiral_angle=rng.normal(0, 0.16),
    )


def _draw_arch_model(rng: np.random.Generator) -> OrientationModel:
    center = CENTER + complex(rng.normal(0, 8), rng.normal(5, 10))
    return OrientationModel(
        center=center,
        crease=center.imag + rng.uniform(130, 260),
        tip_slope=rng.uniform(0.5, 1.2),
        arch_slope=rng.uniform(0.55, 1.0),
        arch_width=rng.uniform(24, 55),
        arch_extent=(rng.uniform(170, 280), rng.uniform(130, 240), rng.uniform(80, 135)),
        arch_shear=rng.normal(0, 0.13),
        noise_amplitude=rng.uniform(0.03, 0.07),
        noise=RandomField.draw_waves(rng, 330),
    )
