package scan_test

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/picketmesh/picket/guardrails/scan"
	"github.com/picketmesh/picket/jsonv"
)

func init() { _ = flag.Set("rapid.seed", "1") }

var (
	personal = []string{card, "4111 1111 1111 1111", "ada@example.com", "123-45-6789", "+44 20 7946 0958", "DE89370400440532013000"}
	litter   = []string{" ", "\n", `\`, `"`, "%", "%4", "&", "+", "-", "é", "\u200b", "😀", "7", "phone", "{", "]", "@", "QUJD", `\u00`}
)

func texts() *rapid.Generator[string] {
	piece := rapid.Custom(func(t *rapid.T) string {
		name := rapid.SampledFrom(slices.Sorted(maps.Keys(disguises))).Draw(t, "disguise")
		return disguises[name](rapid.SampledFrom(slices.Concat(personal, litter)).Draw(t, "piece"))
	})
	return rapid.Map(rapid.SliceOfN(piece, 0, 5), func(pieces []string) string { return strings.Join(pieces, "") })
}

func documents(depth int) *rapid.Generator[string] {
	leaves := rapid.OneOf(rapid.Map(texts(), quote), rapid.SampledFrom([]string{card, "1.50", "null", `"\u00e9\/"`}))
	if depth == 0 {
		return leaves
	}
	inner := documents(depth - 1)
	return rapid.OneOf(leaves, rapid.Map(inner, quote), rapid.Custom(func(t *rapid.T) string {
		return "{ " + quote("k"+texts().Draw(t, "key")) + ":" + inner.Draw(t, "a") + `, "b":[` + inner.Draw(t, "b") + "]}"
	}))
}

// checkMasking holds for any value: masking gives strict JSON in which nothing is left to find.
func checkMasking(t interface{ Fatalf(string, ...any) }, refuse, mask guard, v jsonv.Value) {
	_, found := refuse.run(v)
	masked, err := mask.run(v)
	if (found != nil) != (err != nil || masked != v) {
		t.Fatalf("refusing says %v, but masking says %v and gives %s", found, err, masked)
	}
	results := []jsonv.Value{masked}
	if err != nil {
		results = nil
	}
	if !mask.isMCP {
		results = append(results, scan.MaskValue(v))
	}
	for _, result := range results {
		parsed, err := jsonv.Parse(result.Raw())
		if err != nil {
			t.Fatalf("%v: %s", err, result)
		}
		if _, err := refuse.run(parsed); err != nil {
			t.Fatalf("%v: %s", err, result)
		}
		if again, err := mask.run(parsed); err != nil || again != parsed {
			t.Fatalf("masking %s again gave %s, %v", parsed, again, err)
		}
	}
}

func TestMaskingLeavesNothingToFind(t *testing.T) {
	refuse, mask := output(t, scan.PII, `{}`), output(t, scan.PII, masks)
	rapid.Check(t, func(t *rapid.T) {
		document := documents(3).Draw(t, "document")
		checkMasking(t, refuse, mask, jsonv.MustParse(document))
		checkMasking(t, refuse.mcp(), mask.mcp(), jsonv.MustParse(everywhere(document)))
	})
}

func TestMaskingChangesNothingElse(t *testing.T) {
	mask := output(t, scan.PII, masks)
	rapid.Check(t, func(t *rapid.T) {
		around := rapid.SliceOfN(rapid.SampledFrom([]string{`\u00e9`, `\/`, `\ud83d\ude00`, "é", `\\`, `\"`, "%20", "\u200b", `\n`}), 0, 4)
		before, after := strings.Join(around.Draw(t, "before"), ""), strings.Join(around.Draw(t, "after"), "")
		disguise := disguises[rapid.SampledFrom(slices.Sorted(maps.Keys(disguises))).Draw(t, "disguise")]
		hidden := quote(disguise(rapid.SampledFrom(personal).Draw(t, "value")))
		given, want := `"`+before+"; "+hidden[1:len(hidden)-1]+" ;"+after+`"`, `"`+before+"; [REDACTED] ;"+after+`"`
		for range rapid.IntRange(0, 3).Draw(t, "layers") {
			given, want = quote(`{"a" : [1.0,`+given+`]}`), quote(`{"a" : [1.0,`+want+`]}`)
		}
		if got, err := mask.run(jsonv.MustParse(given)); err != nil || got.String() != want {
			t.Fatalf("got %s, %v\nwant %s", got, err, want)
		}
	})
}

func FuzzScanners(f *testing.F) {
	for _, seed := range slices.Concat(personal, litter, []string{"a://b:c@d", "::1: 10.0.0.1", "-----BEGIN ", `\u{41}&amp;\x41`, toBase64(card)}) {
		f.Add(seed)
		f.Add(everywhere(`{"pay":` + quote(seed) + `}`))
	}
	refuse, mask := output(f, scan.PII, `{}`), output(f, scan.PII, masks)
	others := []guard{
		output(f, scan.PII, `{"action":"mask","kinds":["ip"]}`), output(f, scan.Secrets, masks),
		output(f, scan.Match, `{"action":"mask","deny":["a.b|\\b7"],"except":["pay"]}`), output(f, scan.Redact, `{"fields":["pay"]}`),
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := jsonv.Parse([]byte(text))
		if err != nil {
			v = jsonv.Text(text)
		}
		checkMasking(t, refuse, mask, v)
		checkMasking(t, refuse.mcp(), mask.mcp(), v)
		for _, g := range others {
			for _, g := range []guard{g, g.mcp()} {
				if _, err := g.run(v); err != nil && !strings.HasPrefix(err.Error(), "The output ") {
					t.Fatal(err)
				}
			}
		}
	})
}
