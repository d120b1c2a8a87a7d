package: openapi
generate:
  models: true
  client: true
compatibility:
  always-prefix-enum-values: true
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  additional-initialisms: [MS, USD]
  client-type-name: RawClient
  skip-prune: true # the events' data are used by no JSON response
  overlay:
    path: internal/codegen/overlay.yaml
    strict: true
  user-templates:
    client-with-responses.tmpl: internal/codegen/operations.tmpl
