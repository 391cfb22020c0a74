import importlib
import pkgutil

import keras

import keras_capsmlc
from keras_capsmlc.registration import HOMES


def test_the_table_lists_every_registered_class_where_it_lives():
    for module in pkgutil.walk_packages(keras_capsmlc.__path__, "keras_capsmlc."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    registered = {
        name.removeprefix("keras_capsmlc>"): each.__module__.removeprefix("keras_capsmlc.")
        for name, each in keras.saving.get_custom_objects().items()
        if name.startswith("keras_capsmlc>") and not name.startswith("keras_capsmlc>_")
    }
    assert registered == HOMES
