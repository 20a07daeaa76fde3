from noisyml.cpe.data.features import RowSource


class Pieces(RowSource):
    """An array, handed out ``size`` rows at a time."""

    def __init__(self, X, size=130, distributed=False):
        self.X, self.shape, self.size, self.distributed = X, X.shape, size, distributed

    def chunks(self):
        return ((first, self.X[first : first + self.size]) for first in range(0, len(self.X), self.size))
