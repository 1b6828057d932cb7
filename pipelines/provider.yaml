# Tells Beam YAML about our transforms. beam-markdown must be installed where the pipeline runs.
- type: python
  config: {}
  transforms:
    ReadSections: beam_markdown.transforms.yaml_provider.ReadSectionRows
    IndexMarkdown: beam_markdown.transforms.yaml_provider.IndexMarkdownRows
