from keras_capsmlc.encoders.bert import Bert


class XlmRoberta(Bert):
    """XLM-RoBERTa (Conneau et al. 2020): BERT whose places are counted on from padding's id."""

    DEFAULTS = {**Bert.DEFAULTS, "pad_token_id": 1}

    @property
    def first_place(self) -> int:  # type: ignore[override]
        return self.config["pad_token_id"] + 1
