"""Packaging for keras-capsmlc."""

import re
from pathlib import Path

from setuptools import find_packages, setup

SERVE = [
    "httptools>=0.6",
    "orjson>=3.10",
    "prometheus-client>=0.20",
    "starlette>=0.40",
    "uvicorn>=0.30",
    "uvloop>=0.19; sys_platform != 'win32'",
]

DOCUMENTS = ["office-oxide>=0.1.15", "pypdf[crypto]>=7.4"]

PACKAGE = Path(__file__).with_name("keras_capsmlc")
[VERSION] = re.findall(r'__version__ = "(.*)"', (PACKAGE / "__init__.py").read_text("utf-8"))

setup(
    name="keras-capsmlc",
    version=VERSION,
    description="Capsule networks for multi-label and hierarchical text classification.",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    # The wheel's presets are the checkout's servable models, so their weights are stored once.
    packages=[*find_packages(include=["keras_capsmlc*"]), "keras_capsmlc.presets"],
    package_dir={"keras_capsmlc.presets": "savedmodels"},
    include_package_data=False,
    package_data={
        "keras_capsmlc": ["py.typed"],
        "keras_capsmlc.data": ["sample/*"],
        "keras_capsmlc.sources.mentions": ["*.json"],
        "keras_capsmlc.training": ["*.json"],
        "keras_capsmlc.reports": ["assets/*"],
        "keras_capsmlc.serving": ["assets/*"],
        "keras_capsmlc.presets": ["*/README.md", "*/*/assets.extra/*.json", "*/*/variables/*"],
    },
    install_requires=[
        "absl-py>=2.1",
        "filelock>=3.29.5",  # Older ones delete the lock file on release, even another's.
        "jinja2>=3.1",
        "joblib>=1.4",
        "keras>=3.15",
        "more-itertools>=10.1",
        "msgspec>=0.19",
        "numpy>=2.2,<2.6",  # TensorFlow 2.21 and 2.22 admit NumPy 2.6, and fail to import with it.
        "openpyxl>=3.1.5",
        "pandas>=2.2.2",
        "pyarrow>=16",
        "rdflib>=7.0",
        "scikit-learn>=1.6",
        "scipy>=1.13",
        "tensorflow>=2.21",
        "tensorflow-serving-api>=2.21",
        "threadpoolctl>=3.1",
        "tqdm>=4.66",
        "turbohtml>=1.15",
        "xopen>=2.1",
    ],
    extras_require={
        "docs": ["mkdocs>=1.6,<2", "mkdocs-material>=9.5", "mkdocs-same-dir>=0.1.3"],
        "documents": DOCUMENTS,
        "encoders": ["huggingface-hub>=0.26", "safetensors>=0.4"],
        "plots": ["matplotlib>=3.8.4"],
        "serve": SERVE,
        "test": [
            *DOCUMENTS,
            *SERVE,
            "annif-client",
            "axe-playwright-python",
            "dask[dataframe,distributed]",
            "playwright",
            "polars",
            "hypothesis",
            "jax",
            "matplotlib>=3.8.4",
            "pytest",
            "python-docx",
            "pytest-xdist>=3.8",
            "huggingface-hub>=0.26",
            "safetensors",
            "tokenizers>=1",
        ],
        "lint": ["import-linter>=2.18", "mypy", "pandas-stubs", "ruff"],
    },
    entry_points={"console_scripts": ["capsmlc = keras_capsmlc.cli.main:run"]},
)
