from functools import partial

import fast_rnnt

from ..k2_api import exact_loss

rnnt_loss = partial(exact_loss, fast_rnnt)
