package urlguard

import (
	"net/netip"
	"strings"
)

// special holds every address that is not public unicast.
var special = prefixes(
	// IANA's IPv4 special-purpose registry, and multicast.
	"0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12",
	"192.0.0.0/24 192.0.2.0/24 192.31.196.0/24 192.52.193.0/24 192.88.99.0/24 192.168.0.0/16 192.175.48.0/24",
	"198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/4 240.0.0.0/4",
	// All of IPv6 outside 2000::/3, which takes in mapped, compatible and NAT64 forms of IPv4.
	"::/3 4000::/2 8000::/1",
	// IANA's IPv6 special-purpose registry inside it, with Teredo and 6to4, and the old 6bone.
	"2001::/23 2001:db8::/32 2002::/16 2620:4f:8000::/48 3ffe::/16 3fff::/20",
	// Cloud metadata and credential services, listed singly so that allowing the range
	// around one does not open it.
	"169.254.169.254/32 169.254.170.2/32 169.254.170.23/32 100.100.100.200/32 168.63.129.16/32 192.0.0.192/32",
	"fd00:ec2::254/128 fd00:ec2::23/128 fd20:ce::254/128",
)

func prefixes(lines ...string) (all []netip.Prefix) {
	for text := range strings.FieldsSeq(strings.Join(lines, " ")) {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

// specialBits returns the length of the narrowest special range that holds the address,
// or -1 if it is public.
func specialBits(address netip.Addr) int {
	// ISATAP puts an IPv4 address behind 0:5efe or 200:5efe, under any prefix.
	if b := address.As16(); b[8]&^3 == 0 && b[9] == 0 && b[10] == 0x5e && b[11] == 0xfe {
		return address.BitLen()
	}
	return narrowest(special, address)
}
