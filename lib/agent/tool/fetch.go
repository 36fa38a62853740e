package tool

// This file implements web_fetch. It validates each address immediately before a socket connects
// to it, so no host name, redirect or second DNS lookup can bypass the check. A proxy would hide
// the real address, so none is used.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/k3a/html2text"

	"convoy/lib/textutil"
)

const (
	fetchTimeout     = 30 * time.Second
	maxDownloadBytes = 2 << 20
	maxTextBytes     = 40 << 10 // stays below maxOutputBytes even if every byte is escaped in JSON
)

type fetchInput struct {
	URL string `json:"url" jsonschema:"an http or https URL"`
}

type fetchOutput struct {
	URL       string `json:"url"` // after redirects
	Status    int    `json:"status"`
	Text      string `json:"text"`
	Truncated bool   `json:"truncated,omitempty"`
}

// nonPublicRanges are the ranges that contain no public host or that embed an IPv4 address,
// other than those that the methods of netip.Addr detect.
var nonPublicRanges = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b:1::/48"),
	netip.MustParsePrefix("2001::/32"),
	netip.MustParsePrefix("2002::/16"),
	netip.MustParsePrefix("fec0::/10"),
}

// nat64Range is the range through which an IPv6-only network reaches IPv4 addresses.
var nat64Range = netip.MustParsePrefix("64:ff9b::/96")

// isAddressAllowed reports whether addr is public or in one of the allowed ranges.
func isAddressAllowed(addr netip.Addr, allowed []netip.Prefix) bool {
	addr = addr.Unmap().WithZone("")
	if nat64Range.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	containsAddr := func(p netip.Prefix) bool { return p.Contains(addr) }
	if slices.ContainsFunc(allowed, containsAddr) {
		return true
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !slices.ContainsFunc(nonPublicRanges, containsAddr)
}

type fetcher struct{ allowedAddresses []netip.Prefix }

// validateAddress is a net.Dialer.Control function that rejects addresses that are not allowed.
func (f fetcher) validateAddress(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err == nil && !isAddressAllowed(target.Addr(), f.allowedAddresses) {
		err = fmt.Errorf("%s is not a public address, and allow_addresses in agent.toml does not list it", target.Addr())
	}
	return err
}

func (f fetcher) fetchURL(ctx context.Context, _ Call, input fetchInput) (fetchOutput, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, input.URL, nil)
	if err != nil {
		return fetchOutput{}, err
	}
	request.Header.Set("User-Agent", "convoy-agent")
	dialer := &net.Dialer{Control: f.validateAddress}
	client := http.Client{
		Timeout: fetchTimeout,
		Transport: &http.Transport{
			DialContext:            dialer.DialContext,
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: 64 << 10,
		},
	}
	response, err := client.Do(request)
	if err != nil {
		return fetchOutput{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDownloadBytes+1))
	if err != nil {
		return fetchOutput{}, err
	}
	if contentType := http.DetectContentType(body); !strings.HasPrefix(contentType, "text/") {
		return fetchOutput{}, errors.New("the response is not text: its content type is " + contentType)
	}
	text := strings.ToValidUTF8(string(body), "\ufffd")
	if strings.Contains(strings.ToLower(response.Header.Get("Content-Type")), "html") {
		text = html2text.HTML2TextWithOptions(text, html2text.WithUnixLineBreaks(), html2text.WithLinksInnerText())
	}
	return fetchOutput{
		URL:       response.Request.URL.Redacted(),
		Status:    response.StatusCode,
		Text:      textutil.TruncateUTF8(text, maxTextBytes),
		Truncated: len(text) > maxTextBytes || len(body) > maxDownloadBytes,
	}, nil
}
