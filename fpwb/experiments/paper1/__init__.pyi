from .reproduction import ORIENTATIONS as ORIENTATIONS
from .reproduction import TRANSFORMS as TRANSFORMS
from .reproduction import Reproduction as Reproduction
from .reproduction import reproduce_paper1 as reproduce_paper1
from .tables import load_paper1_table as load_paper1_table
