package store

import "slices"

// A command is one Redis command with its arguments.
type command []any

func (c command) word(i int) string {
	word, _ := c[i].(string)
	return word
}

func commandsOf(writes []Write) []command {
	commands := make([]command, len(writes))
	for i, w := range writes {
		switch {
		case w.Field == "":
			commands[i] = command{"UNLINK", w.Key}
		case w.Value == nil:
			commands[i] = command{"HDEL", w.Key, w.Field}
		default:
			commands[i] = command{"HSET", w.Key, w.Field, w.Value}
		}
	}
	return commands
}

// maxWords keeps a command short enough for Lua's stack.
const maxWords = 200

// combined returns fewer commands that do the same. No two of those given may undo one another.
func combined(commands []command) []command {
	type target struct{ verb, key, counter string }
	var fewer []command
	at := map[target]int{}
	for _, c := range commands {
		t, rest := target{verb: c.word(0), key: c.word(1)}, c[2:]
		switch t.verb {
		case "HSET", "ZADD", "ZREM":
		case "DEL":
			t.key, rest = "", c[1:]
		case "HINCRBY":
			t.counter = c.word(2)
		default:
			fewer = append(fewer, c)
			continue
		}
		switch i, seen := at[t]; {
		case !seen || len(fewer[i]) >= maxWords:
			at[t], fewer = len(fewer), append(fewer, slices.Clip(c))
		case t.verb == "HINCRBY":
			fewer[i] = command{c[0], c[1], c[2], fewer[i][3].(int) + c[3].(int)} //nolint:forcetypeassert // counters are ints
		default:
			fewer[i] = append(fewer[i], rest...)
		}
	}
	return fewer
}
