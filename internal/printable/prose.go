package printable

import (
	"strings"
	"unicode"
)

// Prose is [Text] for an answer that a person will read. Its lines and tabs stay, and so
// do the joiners that some scripts and emoji are written with.
func Prose(text string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			out.WriteString(Text(string(r)))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
