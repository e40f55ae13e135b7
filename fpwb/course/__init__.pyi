from .editions import copy_course as copy_course
from .editions import run_check as run_check
from .grading import write_graded_course as write_graded_course
from .lesson_data import find_foreground_point as find_foreground_point
from .lesson_data import select_lesson_prints as select_lesson_prints
