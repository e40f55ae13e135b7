"""Segmentation, orientation and frequency estimation as separate stages, for each of the three methods."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fpwb.common import FpwbError, Parameters, PathLike, check_type, declare_parameter
from fpwb.ridges import gradients, grids, network, orientation, segmentation
from fpwb.ridges.detector import is_fingerprint
from fpwb.ridges.grids import CELL_CENTERS, NOMINAL_PERIOD, STEP, smooth_gaussian
from fpwb.ridges.normalization import CONTRAST_FLOOR_FRACTION, normalize_contrast
from fpwb.ridges.spectrum import SPECTRUM_STEP, compute_local_spectra

_FULL_CONTRAST_FRACTION = 0.15  # Of the maximum contrast; a fainter cell has less weight in the consensus.
_PADDING_MARGIN = 2  # Cells. The classical methods mistake the edge of padding for a ridge.
# Gaussian sigmas, in cells of the spectra.
_COHERENCE_SIGMA, _REGION_SIGMA, _QUALITY_SIGMA = (pixels / SPECTRUM_STEP for pixels in (8.0, 9.6, 6.4))
_CERTAIN_SIGMA, _CERTAIN_LOGIT = (
    4.0,
    6.2,
)  # The logit is set by hand, above that of scikit-image's photographs.


@dataclass(frozen=True)
class FieldSettings(Parameters):
    """Settings of ridge field estimation. `paper()` selects Hong, Wan and Jain's method."""

    contrast_radius: float = declare_parameter(
        3.0, "Sigma of the local mean and contrast: a third of a ridge period.", unit="px", low=2, high=20
    )
    window: float = declare_parameter(
        8.0,
        "Sigma of each local spectrum's window. A larger one suppresses noise and blurs cores.",
        label="spectrum window",
        unit="px",
        low=4,
        high=12,
    )
    rounds: int = declare_parameter(
        2, "Reweightings of each spectrum by its neighborhood.", label="consensus rounds", low=0, high=6
    )
    mask_threshold: float = declare_parameter(
        0.2, "Minimum foreground probability (network) or relative contrast (spectra).", low=0, high=0.9
    )
    method: str = declare_parameter(
        "network",
        "Estimator of the mask, orientation and period: a U-Net on local spectra; spectral peaks with "
        "neighborhood consensus; or Hong, Wan and Jain's variance, gradients and x-signatures.",
        choices=("network", "spectra", "gradients"),
        paper="gradients",
    )


class FieldEstimator:
    """Estimates the mask, orientation and period of one image, from lazily cached intermediates."""

    def __init__(self, image: np.ndarray, settings: FieldSettings, weights: PathLike | None = None) -> None:
        check_type(settings, "settings", FieldSettings)
        if weights is not None and settings.method != "network":
            raise FpwbError(f"weights applies to method='network' only; got method={settings.method!r}.")
        self.weights = network.load_ridge_weights(weights)
        image = grids.check_image(image)
        height, width = image.shape
        self.settings, self.image = settings, grids.pad_to_multiple(image, SPECTRUM_STEP)
        self.cells = np.s_[: -(-height // STEP), : -(-width // STEP)]  # Excludes the padding.
        # The network rejects amplified background itself, so faint ridges keep their full gain.
        floor_fraction = 0 if settings.method == "network" else CONTRAST_FLOOR_FRACTION
        normalized, self.contrast = normalize_contrast(self.image, settings.contrast_radius, floor_fraction)
        self.normalized = normalized[:height, :width]
        self.spectra = compute_local_spectra(normalized, settings.window)

    def segment_foreground(self) -> np.ndarray:
        """Return the foreground cells, without padding and without components that have no ridges."""
        threshold, margin = self.settings.mask_threshold, _PADDING_MARGIN
        if self.settings.method == "network":
            margin = 0
            probabilities = [_upsample_cells(probability) for probability in self._probabilities]
            mask = segmentation.segment_by_probability(self.image, self.contrast, probabilities, threshold)
        elif self.settings.method == "spectra":
            mask = segmentation.segment_by_contrast(self.contrast, self._regional_coherence, threshold)
        else:
            # Component selection replaces Hong, Wan and Jain's rejection of unrecoverable prints.
            seeds = segmentation.find_coherent_cells(self.contrast, self._regional_coherence)
            mask = gradients.variance_mask(self.image)[CELL_CENTERS]
            mask = segmentation.select_main_components(mask, seeds)
        mask = mask & ~segmentation.find_padding(self.image, margin)
        if self.settings.method == "network":  # Its outputs are known, so they are the cheaper test.
            return mask[self.cells] & (self._is_network_certain() or is_fingerprint(self.image, mask))
        return mask[self.cells] & (is_fingerprint(self.image, mask) or self._is_network_certain())

    def _is_network_certain(self) -> bool:
        """Return whether a region has a higher foreground logit than photographs. Smudged prints need it."""
        return bool(
            smooth_gaussian(self._outputs[..., network.FOREGROUND], _CERTAIN_SIGMA).max() > _CERTAIN_LOGIT
        )

    def estimate_orientation(self) -> np.ndarray:
        """Return each cell's ridge orientation, in radians."""
        if self.settings.method == "gradients":
            return self._pixel_orientation[CELL_CENTERS][self.cells]
        return orientation.compute_orientation(_upsample_cells(self._waves[0]))[self.cells]

    def estimate_period(self) -> np.ndarray:
        """Return each cell's ridge period, in pixels."""
        if self.settings.method == "gradients":
            return gradients.signature_period(self.image, self._pixel_orientation)[CELL_CENTERS][self.cells]
        return 1 / _upsample_cells(self._waves[1])[self.cells]

    def measure_coherence(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's coherence (the length of the mean vector) and quality (the mean length)."""
        coherence = orientation.compute_magnitude(smooth_gaussian(self._mean_vectors, _COHERENCE_SIGMA))
        quality = smooth_gaussian(orientation.compute_magnitude(self._mean_vectors), _QUALITY_SIGMA)
        return _upsample_cells(coherence)[self.cells], _upsample_cells(quality)[self.cells]

    @property
    def _regional_coherence(self) -> np.ndarray:
        """The coherence over several ridge periods, which is low for noise."""
        coherence = orientation.compute_magnitude(smooth_gaussian(self._mean_vectors, _REGION_SIGMA))
        return _upsample_cells(smooth_gaussian(coherence, _COHERENCE_SIGMA))

    @cached_property
    def _mean_vectors(self) -> np.ndarray:
        return orientation.compute_mean_vectors(self.spectra)

    @cached_property
    def _pixel_orientation(self) -> np.ndarray:
        return gradients.gradient_orientation(self.image)

    @cached_property
    def _outputs(self) -> np.ndarray:
        cells = network.build_network_inputs(self.image, self.contrast, self.spectra)
        return network.predict_cells(cells, self.weights)

    @cached_property
    def _probabilities(self) -> list[np.ndarray]:
        channels = network.FOREGROUND, network.OCCLUSION, network.CLARITY
        return [0.5 + np.tanh(self._outputs[..., channel] / 2) / 2 for channel in channels]  # A fast sigmoid.

    @cached_property
    def _waves(self) -> orientation.RidgeWaves:
        """The spectral estimate, initialized from the network's prediction if the method has one."""
        if self.settings.method == "network":
            foreground, occlusion, _ = self._probabilities
            frequency = np.exp(-self._outputs[..., network.LOG_PERIOD]) / NOMINAL_PERIOD
            prior = self._outputs[..., [network.COSINE, network.SINE]], frequency
            presence = foreground * (1 - occlusion / 2)
        else:
            full_contrast = _FULL_CONTRAST_FRACTION * self.contrast.max() + 0.01
            presence, prior = np.minimum(grids.downsample_by_two(self.contrast) / full_contrast, 1), None
        return orientation.estimate_ridge_waves(self.spectra, presence, self.settings.rounds, prior)


def _upsample_cells(grid: np.ndarray) -> np.ndarray:
    """Interpolate from the spectra's 8 px cells to the ridge field's 4 px cells."""
    return grids.upsample_grid(grid, SPECTRUM_STEP // STEP)


def segment_foreground(image: np.ndarray, settings: FieldSettings = FieldSettings()) -> np.ndarray:
    """Separate the fingerprint area from the background.

    Parameters
    ----------
    image : (height, width) array
        Fingerprint at 500 dpi with dark ridges, in gray levels from 0 to 255.
    settings : FieldSettings
        Method and its parameters.

    Returns
    -------
    (ceil(height / 4), ceil(width / 4)) bool array
        Foreground cells, equal to `ridge_field(image, settings).mask`. Empty if the image has no ridges.
    """
    return FieldEstimator(image, settings).segment_foreground()


def estimate_orientation(image: np.ndarray, settings: FieldSettings = FieldSettings()) -> np.ndarray:
    """Estimate the local ridge orientation.

    Parameters
    ----------
    image : (height, width) array
        Fingerprint at 500 dpi with dark ridges, in gray levels from 0 to 255.
    settings : FieldSettings
        Method and its parameters.

    Returns
    -------
    (ceil(height / 4), ceil(width / 4)) float32 array
        Radians from 0 to pi, counter-clockwise from the x-axis. Arbitrary in the background.
    """
    return FieldEstimator(image, settings).estimate_orientation()


def estimate_frequency(image: np.ndarray, settings: FieldSettings = FieldSettings()) -> np.ndarray:
    """Estimate the local ridge frequency.

    Parameters
    ----------
    image : (height, width) array
        Fingerprint at 500 dpi with dark ridges, in gray levels from 0 to 255.
    settings : FieldSettings
        Method and its parameters.

    Returns
    -------
    (ceil(height / 4), ceil(width / 4)) float32 array
        Ridges per pixel, the reciprocal of `RidgeField.period`. Extrapolated in the background.
    """
    return 1 / FieldEstimator(image, settings).estimate_period()
