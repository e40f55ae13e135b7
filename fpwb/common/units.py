"""Resolution constants and unit conversion."""

STANDARD_DPI = 500
DPI_RANGE = (100, 5000)


def convert_ppcm_to_dpi(ppcm: float) -> int:
    """Convert pixels per centimeter to dpi. The standards round the value, so 197 px/cm denotes 500 dpi."""
    dpi = round(ppcm * 2.54)
    nominal_dpi = 50 * round(dpi / 50)
    return nominal_dpi if abs(nominal_dpi / 2.54 - ppcm) < 1 else dpi
