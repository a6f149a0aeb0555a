# The generator knows neither of these types, and both are text.
content_type_overrides:
  application/openmetrics-text: text/plain
  application/yaml: text/plain
post_hooks: []
