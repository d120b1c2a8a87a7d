extends:
  - recommended-strict
rules:
  operation-description: error
  parameter-description: error
  operation-tag-defined: error
  no-invalid-parameter-examples: error
  no-invalid-schema-examples: error
  no-invalid-media-type-examples:
    severity: error
    allowAdditionalProperties: false
  info-license: off
  operation-4xx-response: off # the health checks have none
  rule/has-example:
    subject:
      type: MediaType
    assertions:
      requireAny: [example, examples]
    message: Add an example to functions/examples.json.
