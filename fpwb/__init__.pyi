from . import baselines as baselines
from . import experiments as experiments
from . import views as views
from .classify.opf import OPFClassifier as OPFClassifier
from .classify.pattern import PatternClassifier as PatternClassifier
from .classify.pattern import classify_print as classify_print
from .common.errors import FpwbError as FpwbError
from .common.errors import NoRidgesError as NoRidgesError
from .core.fingerprint import Fingerprint as Fingerprint
from .core.minutiae import Minutiae as Minutiae
from .io.datasets import open_dataset as open_dataset
from .io.pages import find_prints as find_prints
from .io.reading import read_print as read_print
from .io.templates import read_minutiae as read_minutiae
from .minutiae.assessment import assess_quality as assess_quality
from .minutiae.extraction import Extractor as Extractor
from .minutiae.extraction import extract_minutiae as extract_minutiae
from .minutiae.matching import match as match
from .prints.datasets import generate_dataset as generate_dataset
from .prints.transforms import align_print as align_print
from .search.gallery import Gallery as Gallery
from .texture.descriptor import Descriptor as Descriptor
from .texture.descriptor import describe as describe

__version__: str
_IMPORTED: float
