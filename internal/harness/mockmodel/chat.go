package mockmodel

import (
	"cmp"
	"time"
)

// chatCompletion writes a reply in the dialect of OpenAI's chat completions.
type chatCompletion struct {
	stream
	model string
	reply Reply
	id    string
}

func (c *chatCompletion) begin() {
	c.delta(object{"role": "assistant", "content": ""})
	if thinking := c.reply.Thinking; thinking != "" {
		c.delta(object{"reasoning_content": thinking})
	}
}

func (c *chatCompletion) text(chunk string) { c.delta(object{"content": chunk}) }

func (c *chatCompletion) end() {
	for _, call := range c.calls() {
		c.delta(object{"tool_calls": []object{call}})
	}
	last := c.envelope("chat.completion.chunk", object{"delta": object{}, "finish_reason": c.finishReason()})
	last["usage"] = c.usage()
	c.send("", encode(last))
	c.send("", "[DONE]")
}

func (c *chatCompletion) delta(delta object) {
	c.send("", encode(c.envelope("chat.completion.chunk", object{"delta": delta, "finish_reason": nil})))
}

func (c *chatCompletion) whole() any {
	message := object{"role": "assistant", "content": c.reply.wholeText()}
	if calls := c.calls(); len(calls) > 0 {
		message["tool_calls"] = calls
	}
	completion := c.envelope("chat.completion", object{"message": message, "finish_reason": c.finishReason()})
	completion["usage"] = c.usage()
	return completion
}

func (c *chatCompletion) envelope(kind string, choice object) object {
	c.id = cmp.Or(c.id, newID("chatcmpl"))
	choice["index"] = 0
	return object{"id": c.id, "object": kind, "created": time.Now().Unix(), "model": c.model, "choices": []object{choice}}
}

func (c *chatCompletion) calls() []object {
	var calls []object
	for i, call := range c.reply.Calls {
		function := object{"name": call.Name, "arguments": encode(call.Input)}
		calls = append(calls, object{"index": i, "id": call.ID, "type": "function", "function": function})
	}
	return calls
}

func (c *chatCompletion) usage() object {
	u := c.reply.Usage
	prompt := u.Input + u.CacheRead + u.CacheWrite
	return object{
		"prompt_tokens": prompt, "completion_tokens": u.Output, "total_tokens": prompt + u.Output,
		"prompt_tokens_details": object{"cached_tokens": u.CacheRead},
	}
}

func (c *chatCompletion) finishReason() string {
	switch {
	case c.reply.Truncated:
		return "length"
	case len(c.reply.Calls) > 0:
		return "tool_calls"
	}
	return "stop"
}
