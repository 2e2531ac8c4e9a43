import k2

from ..pruned import PrunedStep


class Pruned(PrunedStep):
    library = k2


BACKEND = Pruned
