overlay: 1.0.0
info:
  title: Go types
  version: "1"
actions:
  - description: A field is no pointer where its zero value means the same as its absence.
    target: $.components.schemas.*.properties[?@.type == 'string' || @.type == 'boolean' || @.type == 'array' || @.type == 'object' || @['$ref'] == '#/components/schemas/Mode' || @['$ref'] == '#/components/schemas/Delivery']
    update:
      x-go-type-skip-optional-pointer: true
  - target: $.components.schemas.*.properties[?@.format == 'date-time']
    update:
      x-omitzero: true
  - description: In a change, and in the answer to a card, they differ.
    target: $.components.schemas['ConversationChange','MessageChange','SettingsChange'].properties.*
    update:
      x-go-type-skip-optional-pointer: false
  - target: $.components.schemas.CardAnswer.properties.allow
    update:
      x-go-type-skip-optional-pointer: false
  - description: The package describes the events itself, as Event.
    target: $.paths.*.get.responses['200'].content['text/event-stream'].schema
    remove: true
  - target: $.components.schemas.Reset
    update:
      x-go-type: struct{}
  - description: The header says the same, and would get the same name.
    target: $.paths.*.get.parameters[?@.name == 'last_event_id']
    remove: true
