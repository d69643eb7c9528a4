from . import sections as sections
from ._files import OUTPUT_NAMES as OUTPUT_NAMES
from ._prepare import prepare as prepare
from ._write import write_files as write_files
from ._write import write_report as write_report
from ._write import write_up as write_up
