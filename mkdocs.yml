site_name: noisyml
site_description: Estimate the noise in your labels, find the wrong ones, and train for the true ones.
use_directory_urls: false
exclude_docs: /_site/
hooks: [docs/_site/pages.py]
watch: [README.md, CHANGELOG.md]
extra_css: [assets/site.css]

# A pattern stands for the pages that it matches and that no other line names.
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides: [checking.md, fixing.md, training.md, machines.md, annotators.md, slices.md, similar-tags.md, classes.md, images.md, "*.md"]
  - Glossary: glossary.md
  - Reference: [commands.md, python.md, input-formats.md, report.md, review.md, sheets.md, features.md, model-file.md]
  - API: [reference/index.md, "reference/*.md"]
  - Maths: [methods.md, posterior.md, likelihoods.md, bounds.md]
  - Results: [results/README.md, "results/*.md"]
  - Changelog: changelog.md
  - Contributing: [architecture.md, development.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # fonts would come from the network
  features: [content.code.copy, navigation.footer, navigation.indexes, search.highlight, toc.follow]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # GitHub's anchors

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/_site/docstrings.py]
            filters: ["!^_", "^__call__$"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 88
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_symbol_type_heading: true
