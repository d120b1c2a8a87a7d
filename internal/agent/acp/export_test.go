package acp

const (
	GrokVersion = grokVersion
	MaxMessage  = maxMessage
)
