"""Tags Parquet files on Beam, and writes them back with the model's columns.

pip install apache-beam
python examples/tag_with_beam.py --model=goemotions --input=texts --output=tagged

What follows `--` goes to Beam: `-- --runner=PortableRunner --job_endpoint=HOST:8099`.
"""

import apache_beam as beam
import pyarrow as pa
import pyarrow.dataset
from absl import app, flags
from apache_beam.options.pipeline_options import PipelineOptions

from keras_capsmlc import BatchTagger

MODEL = flags.DEFINE_string("model", "goemotions", "A preset, or a folder that each worker has.")
INPUT = flags.DEFINE_string("input", None, "A folder of .parquet files.", required=True)
OUTPUT = flags.DEFINE_string("output", None, "A new folder.", required=True)
TEXT_COLUMN = flags.DEFINE_string("text_column", "text", "The column to read.")

# This runner stays in the process. Beam's default one downloads a program, and opens ports.
LOCAL = "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner"


def main(arguments: list[str]) -> None:
    # Beam does not say how many cores a process has. Most runners start one for each core.
    tagger = BatchTagger(MODEL.value, TEXT_COLUMN.value, cores=1)
    schema = tagger.schema(pyarrow.dataset.dataset(INPUT.value).schema)

    def tag(table: pa.Table) -> pa.Table:
        frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
        return pa.Table.from_pandas(tagger(frame), schema)

    with beam.Pipeline(options=PipelineOptions([LOCAL, *arguments[1:]])) as pipeline:
        tables = pipeline | beam.io.ReadFromParquetBatched(f"{INPUT.value}/*.parquet")
        write = beam.io.WriteToParquetBatched(
            f"{OUTPUT.value}/part", schema, file_name_suffix=".parquet"
        )
        tables | beam.Map(tag) | write


if __name__ == "__main__":
    app.run(main)
