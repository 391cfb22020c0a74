"""The LSTM baseline of Aly et al. 2019, with the layers that only it uses."""

from keras_capsmlc.models.lstm.model import BGC_OPTIONS, LSTM, RECIPES

__all__ = ["BGC_OPTIONS", "LSTM", "RECIPES"]
