package redact

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"convoy/lib/record"
)

const token = "dummy-token-0123456789"

func TestFindSecrets(t *testing.T) {
	for variable, expected := range map[string]bool{
		"API_TOKEN=" + token:    true,
		"apiKey=" + token:       true,
		"DB_PASSWORD2=" + token: true,
		"AWS_SECRET=/JalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY": true,
		"KEYBOARD=" + token:                false,
		"TOKENIZER=" + token:               false,
		"KEY=elevenchars":                  false,
		"MAX_TOKENS=1000000000000":         false,
		"SSH_KEY=/home/dev/.ssh/id":        false,
		"KEY_FILE=config/keys/signing.pem": false,
	} {
		if actual := FindSecrets([]string{variable}) != nil; actual != expected {
			t.Errorf("%s: expected secret = %v, actual: %v", variable, expected, actual)
		}
	}
}

func drawChunks(t *rapid.T, text string) (chunks []string) {
	for runes := []rune(text); len(runes) > 0; {
		size := rapid.IntRange(1, min(30, len(runes))).Draw(t, "size")
		chunks = append(chunks, string(runes[:size]))
		runes = runes[size:]
	}
	return chunks
}

func drawText(t *rapid.T) string {
	words := rapid.SampledFrom([]string{token, token[:9], "d", " ", "é\n", `"`})
	return strings.Join(rapid.SliceOf(words).Draw(t, "words"), "")
}

func TestStreamIgnoresChunkBoundaries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := drawText(t)
		stream := FindSecrets([]string{"KEY=" + token}).NewStream()
		var actual []byte
		for _, chunk := range drawChunks(t, text) {
			actual = append(actual, stream.RedactChunk([]byte(chunk))...)
		}
		actual = append(actual, stream.Flush(true)...)
		if expected := strings.ReplaceAll(text, token, Marker); string(actual) != expected {
			t.Fatalf("expected %q, actual: %q", expected, actual)
		}
	})
}

func TestTimeoutRevealsAtMostHalfOfSecret(t *testing.T) {
	stream := FindSecrets([]string{"KEY=" + token}).NewStream()
	var output []byte
	for _, c := range []byte(token + "!") {
		output = append(output, stream.RedactChunk([]byte{c})...)
		output = append(output, stream.Flush(false)...)
	}
	if actual, expected := strings.ReplaceAll(string(output), Marker, ""), token[:len(token)/2]+"!"; actual != expected {
		t.Errorf("expected %q, actual: %q", expected, actual)
	}
}

func TestDeltasAreRedacted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := drawText(t)
		stream := FindSecrets([]string{"KEY=" + token}).NewLineStream()
		var lines [][]byte
		for _, chunk := range drawChunks(t, text) {
			line := record.Marshal(map[string]string{"type": "text", "delta": chunk})
			lines = append(lines, stream.RedactLine(line, []record.Event{{Head: record.Head{Kind: record.KindTextDelta}, Text: chunk}})...)
		}
		if last := stream.Flush(true); last != nil {
			lines = append(lines, last)
		}
		var actual strings.Builder
		for _, line := range lines {
			var decoded struct{ Delta string }
			if err := record.Unmarshal(line, &decoded); err != nil {
				t.Fatalf("expected JSON, actual: %s", line)
			}
			actual.WriteString(decoded.Delta)
		}
		if expected := strings.ReplaceAll(text, token, Marker); actual.String() != expected {
			t.Fatalf("expected %q, actual: %q", expected, actual.String())
		}
	})
}

func TestJSONStaysValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOfN(rapid.RuneFrom([]rune("an0u\\\"/<é\t,:{")), 1, 20, -1).Draw(t, "value")
		line := record.Marshal(map[string]any{"key": "x" + value + value + "y", "list": []string{"\n" + value, string(record.Marshal(value))}})
		start := rapid.IntRange(0, len(line)-minSecretLength).Draw(t, "start")
		substring := line[start:rapid.IntRange(start+minSecretLength, len(line)).Draw(t, "end")]
		secrets := FindSecrets([]string{"KEY=x" + value + value + "y", "TOKEN=" + string(substring), "SECRET=" + token})
		if actual := secrets.RedactLine(line); !record.IsValidJSON(actual) {
			t.Fatalf("expected JSON, actual: %s", actual)
		}
	})
}

func TestEscapedSecretsAreRedacted(t *testing.T) {
	secrets := FindSecrets([]string{`KEY=pa"ss\wörd/<123`, "TOKEN=" + token})
	for _, escaped := range []string{`pa\"ss\\wörd/<123`, `pa\"ss\\w\u00F6rd\/\u003c123`, `pa\\\"ss\\\\wörd/<123`, `\u0064` + token[1:]} {
		if actual, expected := secrets.RedactLine([]byte(`{"a":"`+escaped+`"}`)), `{"a":"[redacted]"}`; string(actual) != expected {
			t.Errorf("%s: expected %s, actual: %s", escaped, expected, actual)
		}
	}
}

func BenchmarkStream(b *testing.B) {
	var variables []string
	for i := range 20 {
		variables = append(variables, fmt.Sprintf("KEY_%d=%c%s", i, 'a'+i, token))
	}
	stream := FindSecrets(variables).NewStream()
	chunk := bytes.Repeat([]byte("the quick brown fox jumps over the lazy dog\n"), 1000)
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		stream.RedactChunk(chunk)
	}
}
