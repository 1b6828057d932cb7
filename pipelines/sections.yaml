# python -m apache_beam.yaml.main --yaml_pipeline_file=pipelines/sections.yaml
#   --jinja_variables='{"source": "sample", "output": "out"}'
pipeline:
  transforms:
    - type: ReadSections
      config: {source: "{{ source }}", header_depth: h2}
    - type: MapToFields
      input: ReadSections
      config:
        language: python
        fields: {title: sections.h1, anchor: anchor, line: start_line}
    - type: LogForTesting
      name: LogSections
      input: MapToFields

    - type: IndexMarkdown
      config: {source: "{{ source }}", output: "{{ output }}", format: avro}
    - type: LogForTesting
      name: LogSummary
      input: IndexMarkdown

providers:
  - include: provider.yaml
