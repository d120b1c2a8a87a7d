package mockmodel

// anthropicMessage writes a reply in the dialect of Anthropic's Messages API.
type anthropicMessage struct {
	stream
	model  string
	reply  Reply
	index  int // of the open or the next block
	inText bool
}

func (m *anthropicMessage) event(name string, fields object) {
	fields["type"] = name
	m.send(name, encode(fields))
}

func (m *anthropicMessage) begin() {
	m.event("message_start", object{"message": m.message([]object{}, nil, 0)})
	if thinking := m.reply.Thinking; thinking != "" {
		m.startBlock(object{"type": "thinking", "thinking": "", "signature": ""})
		m.delta(object{"type": "thinking_delta", "thinking": thinking})
		m.delta(object{"type": "signature_delta", "signature": "unsigned"})
		m.stopBlock()
	}
}

func (m *anthropicMessage) text(chunk string) {
	if !m.inText {
		m.inText = true
		m.startBlock(object{"type": "text", "text": ""})
	}
	m.delta(object{"type": "text_delta", "text": chunk})
}

func (m *anthropicMessage) end() {
	if m.inText {
		m.stopBlock()
	}
	for _, call := range m.reply.Calls {
		m.startBlock(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}})
		m.delta(object{"type": "input_json_delta", "partial_json": encode(call.Input)})
		m.stopBlock()
	}
	m.event("message_delta", object{
		"delta": object{"stop_reason": m.stopReason(), "stop_sequence": nil},
		"usage": object{"output_tokens": m.reply.Usage.Output},
	})
	m.event("message_stop", object{})
}

func (m *anthropicMessage) startBlock(block object) {
	m.event("content_block_start", object{"index": m.index, "content_block": block})
}

func (m *anthropicMessage) delta(delta object) {
	m.event("content_block_delta", object{"index": m.index, "delta": delta})
}

func (m *anthropicMessage) stopBlock() {
	m.event("content_block_stop", object{"index": m.index})
	m.index++
}

func (m *anthropicMessage) whole() any {
	blocks := []object{}
	if text := m.reply.wholeText(); text != "" {
		blocks = append(blocks, object{"type": "text", "text": text})
	}
	for _, call := range m.reply.Calls {
		blocks = append(blocks, object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": call.Input})
	}
	return m.message(blocks, m.stopReason(), m.reply.Usage.Output)
}

func (m *anthropicMessage) message(blocks []object, stopReason any, outputTokens int64) object {
	return object{
		"id": newID("msg"), "type": "message", "role": "assistant", "model": m.model,
		"content": blocks, "stop_reason": stopReason, "stop_sequence": nil,
		"usage": object{
			"input_tokens":                m.reply.Usage.Input,
			"output_tokens":               outputTokens,
			"cache_read_input_tokens":     m.reply.Usage.CacheRead,
			"cache_creation_input_tokens": m.reply.Usage.CacheWrite,
		},
	}
}

func (m *anthropicMessage) stopReason() string {
	switch {
	case m.reply.Truncated:
		return "max_tokens"
	case len(m.reply.Calls) > 0:
		return "tool_use"
	}
	return "end_turn"
}
