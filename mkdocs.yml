site_name: robustda
theme:
  font: false
  features: [content.code.copy]
nav:
  - index.md
  - tutorial.md
  - coming-from.md
  - Guides:
      - files.md
      - diagnose.md
      - studies.md
      - validation.md
      - clinical.md
      - wide-tables.md
      - new-cases.md
      - explaining.md
      - report.md
      - exports.md
      - scale.md
  - Statistics:
      - fit.md
      - methods.md
      - paper.md
  - What to expect:
      - accuracy.md
      - speed.md
      - limits.md
  - Reference:
      - command-line.md
      - reference.md
      - api.md
  - Development:
      - architecture.md
      - contributing.md
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            heading_level: 3
            members_order: source
            filters: ["!^_"]
            show_root_heading: true
            show_root_full_path: false
            show_source: false
