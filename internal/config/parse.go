package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/caarlos0/env/v11"
)

// longest keeps the windows that are multiples of a duration from overflowing.
const longest = 10 * 365 * 24 * time.Hour

// parse fills a Config, and words each error with the variable's name and what it takes.
func parse(c *Config, environ map[string]string) error {
	trimmed := map[string]string{}
	for name, value := range environ {
		if value = Clean(value); value != "" {
			trimmed[name] = value
		}
	}
	unreadable := map[string]bool{}
	err := env.ParseWithOptions(c, env.Options{Environment: trimmed, FuncMap: map[reflect.Type]env.ParserFunc{
		reflect.TypeFor[time.Duration](): func(text string) (any, error) {
			return time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		},
	}})
	all, _ := errors.AsType[env.AggregateError](err)
	for _, err := range all.Errors {
		bad, ok := errors.AsType[env.ParseError](err)
		if !ok {
			return err
		}
		unreadable[bad.Name] = true
	}
	var errs []error
	for field, value := range reflect.ValueOf(c).Elem().Fields() {
		name := field.Tag.Get("env")
		if takes, inRange := expectation(field, value); unreadable[field.Name] || !inRange {
			errs = append(errs, fmt.Errorf("%s takes %s, not %q", name, takes, trimmed[name]))
		} else if strings.HasSuffix(name, "_DIR") && strings.IndexAny(trimmed[name], `"'`) == 0 { // it would pass for a relative path
			errs = append(errs, fmt.Errorf("%s starts with a quote that does not close at its end", name))
		}
	}
	return errors.Join(errs...)
}

// Clean removes what editors, pasting and env files leave around a variable's value: spaces, line
// ends, a byte order mark and one pair of quotes. The quotes of "a" "b" are no such pair.
func Clean(value string) string {
	value = trim(value)
	for _, quote := range []string{`"`, "'"} {
		if rest, ok := strings.CutPrefix(value, quote); ok {
			if inside, after, closed := strings.Cut(rest, quote); closed && after == "" {
				return trim(inside)
			}
		}
	}
	return value
}

func trim(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }

func expectation(field reflect.StructField, value reflect.Value) (takes string, inRange bool) {
	least := cmp.Or(field.Tag.Get("min"), "0")
	unset := value.Kind() == reflect.Pointer && value.IsNil()
	if value.Kind() == reflect.Pointer {
		value = cmp.Or(value.Elem(), reflect.Zero(field.Type.Elem()))
	}
	switch v := value.Interface().(type) {
	case time.Duration:
		if v > longest {
			return "a duration of 10 years at most", false
		}
		floor, _ := time.ParseDuration(least) // our own tag
		return "a duration such as 90s or 10m, of " + least + " or more", v >= floor
	case int:
		floor, _ := strconv.Atoi(least) // our own tag
		return "a whole number of " + least + " or more", unset || v >= floor
	case slog.Level:
		return "debug, info, warn or error", true
	}
	return "text", true
}

// Warnings returns a line for each OAR_ variable that is not one of ours.
func Warnings(environ map[string]string) []string {
	var known, warnings []string
	for field := range reflect.TypeFor[Config]().Fields() {
		known = append(known, field.Tag.Get("env"))
	}
	for _, name := range slices.Sorted(maps.Keys(environ)) {
		upper := strings.ToUpper(trim(name))
		if !strings.HasPrefix(upper, "OAR_") || slices.Contains(known, name) {
			continue
		}
		distance := func(candidate string) int {
			if strings.HasPrefix(candidate, upper) { // a name that was cut short is nearer than its edits say
				return 1
			}
			return levenshtein.ComputeDistance(upper, candidate)
		}
		nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
		warnings = append(warnings, fmt.Sprintf("%s is not a setting and has no effect. Did you mean %s?", name, nearest))
	}
	return warnings
}
