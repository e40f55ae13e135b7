"""fpwb's exception types. A message names the invalid parameter or file, and the cause."""


class FpwbError(ValueError):
    """A file, array or parameter is invalid.

    Examples
    --------
    >>> import fpwb
    >>> try:
    ...     fpwb.Descriptor(bands=0)
    ... except fpwb.FpwbError as error:
    ...     print(error)
    bands is 0; it must be an integer from 1 to 10.
    """


class NoRidgesError(FpwbError):
    """An image has too few ridges or minutiae to be classified or matched.

    Examples
    --------
    >>> import numpy as np, fpwb
    >>> try:
    ...     fpwb.describe(fpwb.Fingerprint(np.full((200, 200), 255, np.uint8), 500))
    ... except fpwb.NoRidgesError:
    ...     print("blank image")
    blank image
    """
