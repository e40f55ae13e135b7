from .result_files import load_result as load_result
from .result_files import save_result as save_result
