"""Tags Parquet files on Spark, and writes them back with the model's columns. It needs Java.

pip install pyspark
python examples/tag_with_spark.py --model=goemotions --input=texts --output=tagged
"""

from absl import app, flags
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from keras_capsmlc import BatchTagger

MODEL = flags.DEFINE_string("model", "goemotions", "A preset, or a folder that each worker has.")
INPUT = flags.DEFINE_string("input", None, "A Parquet file, or a folder of them.", required=True)
OUTPUT = flags.DEFINE_string("output", None, "A new folder.", required=True)
TEXT_COLUMN = flags.DEFINE_string("text_column", "text", "The column to read.")
MASTER = flags.DEFINE_string("master", "local[2]", "A cluster's address, as spark://HOST:7077.")

LOCAL = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}


def main(_: list[str]) -> None:
    tagger = BatchTagger(MODEL.value, TEXT_COLUMN.value)
    settings = LOCAL if MASTER.value.startswith("local") else {}
    with SparkSession.builder.master(MASTER.value).config(map=settings).getOrCreate() as spark:
        frame = spark.read.parquet(INPUT.value)
        schema = from_arrow_schema(tagger.schema(to_arrow_schema(frame.schema)))
        frame.mapInPandas(tagger, schema).write.parquet(OUTPUT.value)


if __name__ == "__main__":
    app.run(main)
