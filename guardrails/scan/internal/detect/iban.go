package detect

import (
	"bytes"
	"strings"
)

type ibanFormat struct {
	length int
	body   Class
}

// ibanFormats holds each country of the IBAN registry, by its two letters.
var ibanFormats = func() (table [26][26]ibanFormat) {
	for body, countries := range map[Class]string{
		Digit: "AE23 AT20 BA20 BE16 BI27 CR22 CZ24 DE22 DJ27 DK18 EE20 EG29 ES24 FI18 FO18 GL18 HR21 HU28 IL23 IS26 " +
			"LT20 LY25 ME22 MN20 MR27 NO15 PL28 PT25 RS22 SD18 SE24 SI19 SK24 SO23 ST25 TL23 TN24 VA22 XK20",
		alnum: "AD24 AL28 AZ28 BG22 BH22 BR29 BY28 CH21 CY28 DO28 FK18 FR27 GB22 GE22 GI23 GR27 GT28 HN28 IE22 IQ23 " +
			"IT27 JO30 KW30 KZ20 LB28 LC32 LI21 LU20 LV21 MC27 MD24 MK19 MT31 MU30 NI28 NL18 OM23 PK24 PS29 QA29 " +
			"RO24 RU33 SA24 SC31 SM27 SV28 TR26 UA29 VG24 YE30",
	} {
		for country := range strings.FieldsSeq(countries) {
			table[country[0]-'A'][country[1]-'A'] = ibanFormat{decimal([]byte(country[2:])), body}
		}
	}
	return table
}()

// ibanEnd returns the end of the IBAN at b[start], or zero. It checks the country's
// length and the ISO 7064 remainder.
func ibanEnd(b []byte, start int) int {
	if !letter.At(b, start) || !letter.At(b, start+1) || !Digit.At(b, start+3) {
		return 0
	}
	if alnum.At(b, start-1) && !bytes.EqualFold(b[max(0, start-4):start], []byte("iban")) {
		return 0
	}
	format := ibanFormats[toLower(b[start])-'a'][toLower(b[start+1])-'a']
	end, remainder := start+4, 0
	for range format.length - 4 {
		if c := byteAt(b, end); c == ' ' || c == '-' || c == '\n' {
			end++
		}
		if !format.body.At(b, end) {
			return 0
		}
		remainder = mod97(remainder, b[end])
		end++
	}
	for _, c := range b[start : start+4] {
		remainder = mod97(remainder, c)
	}
	if format.length == 0 || remainder != 1 || alnum.At(b, end) {
		return 0
	}
	return end
}

func mod97(remainder int, c byte) int {
	if Digit.Holds(c) {
		return (remainder*10 + int(c-'0')) % 97
	}
	return (remainder*100 + int(toLower(c)-'a') + 10) % 97
}
