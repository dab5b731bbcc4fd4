site_name: bnnstan
strict: true
use_directory_urls: false
hooks: [docs/tools/layout.py]
validation:
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # The estimators' signatures and option lists are made at import, from the spec.
            force_inspection: true
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            inherited_members: true
            filters: ["!^_", "!^(set_.*_request|get_metadata_routing|fit_fold|to_spec|with_|to_dict|from_dict)"]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            show_source: false

nav:
  - Home: README.md
  - Installing: docs/installing.md
  - Tutorial: docs/tutorial.md
  - How to:
      - docs/how-to/costs-and-counts.md
      - docs/how-to/groups.md
      - docs/how-to/forecasts.md
      - docs/how-to/survival.md
      - docs/how-to/classes.md
      - docs/how-to/next-experiment.md
      - docs/how-to/shap.md
      - docs/how-to/r.md
  - Using it:
      - docs/command-line.md
      - docs/python.md
      - docs/tables.md
      - docs/verdict.md
      - docs/explanations.md
      - docs/linear-terms.md
      - docs/conformal.md
      - docs/saved-models.md
      - docs/large-tables.md
      - docs/api.md
  - Models and methods:
      - docs/models.md
      - docs/which-method.md
      - docs/methods.md
      - docs/editing-stan.md
      - docs/stan-contract.md
      - docs/amortized.md
  - Evidence:
      - docs/benchmarks.md
      - docs/studies.md
      - docs/paper.md
  - CHANGELOG.md
