"""Tags Parquet files on Dask, and writes them back with the model's columns.

pip install "dask[dataframe,distributed]"
python examples/tag_with_dask.py --model=goemotions --input=texts --output=tagged
"""

import dask
import dask.dataframe as dd
import pyarrow.dataset
from absl import app, flags
from dask.distributed import Client

from keras_capsmlc import BatchTagger

MODEL = flags.DEFINE_string("model", "goemotions", "A preset, or a folder that each worker has.")
INPUT = flags.DEFINE_string("input", None, "A Parquet file, or a folder of them.", required=True)
OUTPUT = flags.DEFINE_string("output", None, "A new folder.", required=True)
TEXT_COLUMN = flags.DEFINE_string("text_column", "text", "The column to read.")
SCHEDULER = flags.DEFINE_string("scheduler", None, "A cluster's address, as tcp://HOST:8786.")
WORKERS = flags.DEFINE_integer("workers", 2, "With no cluster, the processes to start here.")


def connect() -> Client:
    if SCHEDULER.value:
        return Client(SCHEDULER.value)
    return Client(
        n_workers=WORKERS.value, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )


def main(_: list[str]) -> None:
    tagger = BatchTagger(MODEL.value, TEXT_COLUMN.value)
    types = pyarrow.dataset.dataset(INPUT.value).schema
    # Dask would otherwise turn any column of lists into strings.
    with dask.config.set({"dataframe.convert-string": False}), connect():
        frame = dd.read_parquet(
            INPUT.value, index=False, split_row_groups=True, dtype_backend="numpy_nullable"
        )
        tagged = frame.map_partitions(tagger, meta=tagger.meta(frame))
        schema = tagger.schema(pyarrow.schema(map(types.field, frame.columns)))
        tagged.to_parquet(OUTPUT.value, schema=schema, write_index=False)


if __name__ == "__main__":
    app.run(main)
