site_name: mmmf
site_dir: build/site
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: /linked_files.py
not_in_nav: /data/README.md
hooks: [docs/linked_files.py]

theme:
  name: material
  font: false  # so that the site fetches nothing from the network
  features: [navigation.sections, content.code.copy]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_", "!_request$"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Start: [ratings.md, surveys.md, research.md, coming-from.md]
  - Guides:
      - using.md
      - recommending.md
      - side-tables.md
      - production.md
      - cluster.md
      - scores.md
      - regression.md
  - How it works: [model.md, losses.md, bayesian.md]
  - Measurements: [accuracy.md, performance.md]
  - Reference:
      - reference.md
      - api.md
      - data.md
      - formats.md
      - survey-details.md
      - evaluation.md
      - model-file.md
      - code.md
      - CHANGELOG.md
