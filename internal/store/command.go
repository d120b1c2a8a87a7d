package store

import "slices"

// A command is one Redis command with its arguments.
type command []any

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
	type target struct{ verb, key, counter any }
	fewer, at := make([]command, 0, len(commands)), make(map[target]int, len(commands))
	for _, c := range commands {
		t, rest := target{verb: c[0], key: c[1]}, c[2:]
		switch t.verb {
		case "HSET", "ZADD", "ZREM":
		case "DEL":
			t.key, rest = nil, c[1:]
		case "HINCRBY":
			t.counter = c[2]
		default:
			fewer = append(fewer, c)
			continue
		}
		switch i, seen := at[t]; {
		case !seen || len(fewer[i]) >= maxWords:
			at[t], fewer = len(fewer), append(fewer, slices.Clip(c))
		case t.counter != nil:
			fewer[i] = command{c[0], c[1], c[2], fewer[i][3].(int) + c[3].(int)} //nolint:forcetypeassert // counters are ints
		default:
			fewer[i] = append(fewer[i], rest...)
		}
	}
	return fewer
}
