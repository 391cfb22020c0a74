"""Usage: capsmlc models

Lists the trained models that come with the package, and the architectures that `train` builds.
"""

from keras_capsmlc.cli.flags import Flags
from keras_capsmlc.models.registry import ARCHITECTURES
from keras_capsmlc.saving import model_folder


def define_flags(values: Flags) -> None:
    """This command has none."""


def run(values: Flags) -> None:
    print("Presets, for --model and --start_from:")
    for name, folder in model_folder.presets().items():
        # A model card's second paragraph says what the model is for.
        card = (folder / "README.md").read_text(encoding="utf-8")
        summary = " ".join(card.split("\n\n")[1].split())
        print(f"  {name:<12}{summary}")
    print("\nArchitectures, for --architecture:")
    for name, summary in ARCHITECTURES.items():
        print(f"  {name:<12}{summary}")
