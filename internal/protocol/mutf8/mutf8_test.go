package mutf8

import "testing"

var forms = map[string]string{
	"": "", "é파발": "é파발", "a\x00": "a\xc0\x80", "\U0001F600!": "\xed\xa0\xbd\xed\xb8\x80!",
}

func TestJavasForms(t *testing.T) {
	for text, modified := range forms {
		if got := Append(nil, text); string(got) != modified {
			t.Errorf("%q became %x, want %x", text, got, modified)
		}
		if got := MayBeModified([]byte(modified)); got != (text != modified) {
			t.Errorf("MayBeModified(%x) is %t", modified, got)
		}
	}
	if got := Decode([]byte("\xed\xa0\xbda")); string(got) != "\uFFFDa" {
		t.Errorf("half a surrogate pair became %q", got)
	}
}

func FuzzRoundTrip(f *testing.F) {
	for _, modified := range forms {
		f.Add([]byte(modified))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		text := string(Decode(b))
		if again := string(Decode(Append(nil, text))); again != text {
			t.Errorf("%q came back as %q", text, again)
		}
	})
}
