site_name: keras-capsmlc
site_description: Capsule networks for multi-label and hierarchical text classification.

# The pages link to the README and the examples, so the site is built from the whole checkout.
docs_dir: .
plugins: [search, same-dir]
exclude_docs: |
  /*
  !/README.md
  !/CHANGELOG.md
  !/CONTRIBUTING.md
  !/compose.yaml
  !/docs/**/*.md
  !/docs/images/*
  !/docs/site.css
  !/examples/*.py
  !/savedmodels/**/README.md
  !/assets/
  !/404.html
  !/sitemap.xml

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
extra_css: [docs/site.css]
markdown_extensions: [pymdownx.superfences, toc: {permalink: true}]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /savedmodels/*/README.md

nav:
  - Start:
      - README.md
      - docs/keras.md
      - docs/files.md
      - docs/training.md
      - docs/evaluation.md
      - docs/serving.md
      - savedmodels/README.md
  - Guides:
      - docs/few-texts.md
      - docs/vocabulary.md
      - docs/documents.md
      - docs/encoders.md
      - docs/tagging.md
      - docs/loop.md
      - docs/unattended.md
      - docs/scaling.md
      - docs/own-model.md
  - Research:
      - docs/claims.md
      - docs/chen-2020.md
      - docs/aly-2019.md
      - docs/architectures.md
      - docs/baselines.md
      - docs/benchmarks.md
  - Reference:
      - docs/api.md
      - docs/options.md
      - docs/design.md
      - CHANGELOG.md
      - CONTRIBUTING.md
