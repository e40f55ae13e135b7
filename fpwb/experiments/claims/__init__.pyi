from .checks import check_claims as check_claims
from .checks import check_opf_speed as check_opf_speed
from .checks import check_table1_claims as check_table1_claims
from .checks import measure_prototypes_and_errors as measure_prototypes_and_errors
from .checks import protocol_effects as protocol_effects
