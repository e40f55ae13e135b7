from .sheet import BOXES as BOXES
from .sheet import Box as Box
from .sheet import locate_sheet as locate_sheet
from .sheet import render_blank_sheet as render_blank_sheet
from .sheet import write_sheet as write_sheet
