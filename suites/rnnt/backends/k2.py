from functools import partial

import k2

from ..k2_api import exact_loss

rnnt_loss = partial(exact_loss, k2)
