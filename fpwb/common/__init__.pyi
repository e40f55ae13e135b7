from .cache import clear_cache as clear_cache
from .errors import FpwbError as FpwbError
from .errors import NoRidgesError as NoRidgesError
from .parallel import Failure as Failure
from .parallel import map_parallel as map_parallel
from .parameters import Parameters as Parameters
from .parameters import declare_parameter as declare_parameter
