from .accuracy import MinutiaeAccuracy as MinutiaeAccuracy
from .accuracy import load_paper2_table as load_paper2_table
from .evaluation import evaluate_minutiae as evaluate_minutiae
from .evaluation import evaluate_variants as evaluate_variants
from .truth import NoTruthError as NoTruthError
from .truth import get_true_minutiae as get_true_minutiae
from .variants import filter_variants as filter_variants
from .variants import skeleton_variants as skeleton_variants
