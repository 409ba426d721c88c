"""The recurrent part of Borg and Camilleri's 2019 detector. VGG16 has run beforehand."""

from torch import Tensor, nn

from signdet.core.recordings import CLASSES
from signdet.core.validation import Count, DropoutRate
from signdet.models.base import InputDropout, SegmentModel


class VggRNN(SegmentModel):
    def __init__(
        self,
        input_size: int,
        hidden_size: Count,
        dropout: DropoutRate,
        dense_size: Count,
        dense_dropout: DropoutRate,
    ) -> None:
        super().__init__()
        # Keras drops the input of both layers; torch's own dropout lies only between them.
        self.dropout = InputDropout(dropout)
        self.gru = nn.GRU(input_size, hidden_size, num_layers=2, dropout=dropout, batch_first=True)
        self.head = nn.Sequential(
            nn.BatchNorm1d(hidden_size),
            nn.Linear(hidden_size, dense_size),
            nn.ReLU(),
            nn.Dropout(dense_dropout),
            nn.Linear(dense_size, len(CLASSES)),
        )

    def initial_state(self, batch: int) -> Tensor:
        return next(self.parameters()).new_zeros(2, batch, self.gru.hidden_size)

    def advance(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        hidden, after = self.gru(self.dropout(features), state)
        logits = self.head(hidden.flatten(0, 1))
        return logits.reshape(hidden.shape[0], hidden.shape[1], -1), after

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        return self.head(self.gru(self.dropout(features))[0][:, -1])
