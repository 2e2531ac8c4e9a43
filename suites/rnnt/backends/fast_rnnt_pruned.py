import fast_rnnt

from ..pruned import PrunedStep


class Pruned(PrunedStep):
    library = fast_rnnt


BACKEND = Pruned
