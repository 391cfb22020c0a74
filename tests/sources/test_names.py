import numpy as np
import tensorflow as tf

from keras_capsmlc import Labels
from keras_capsmlc.encoders.pretrained import load_encoder
from keras_capsmlc.sources.names.names_source import Names
from keras_capsmlc.sources.source import Candidates
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.words import as_tensor, split_words


def test_a_long_name_is_not_diluted_and_its_words_account_for_it(encoder_folder):
    encoder = load_encoder(str(encoder_folder), None)
    source = Names.of_names(Labels(["dragon", "dragon wizard murder alibi"]), encoder, {}, None)
    batch, labels = Batch(split_words(as_tensor(["the dragon"])), encoder), tf.constant([[0, 1]])
    found = source.score(batch, Candidates(labels, None))
    short, long = (found["summed"] / found["pieces"]).numpy()[0]
    assert long > 1.5 * short
    terms = source.evidence(batch, labels)["summed"]
    np.testing.assert_allclose(np.sum(terms, axis=0), found["summed"][0], rtol=1e-3)
