from torch import Tensor


def advance_lstm(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """A standard LSTM's hidden state and cell, from the inputs of its four gates."""
    enter, forget, candidate, emit = gates.chunk(4, dim=1)
    cell = forget.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell
