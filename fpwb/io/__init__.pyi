from .datasets import open_dataset as open_dataset
from .downloads import download_dataset as download_dataset
from .pages import find_prints as find_prints
from .pages import read_prints as read_prints
from .reading import read_print as read_print
from .templates import read_minutiae as read_minutiae
