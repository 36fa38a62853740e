package record

import "testing"

func TestRedactDatabaseName(t *testing.T) {
	for name, expected := range map[string]string{
		"/a:b@c/convoy.db":                                "/a:b@c/convoy.db",
		"postgres://me@db:5432/x?sslmode=require":         "postgres://me@db:5432/x?sslmode=require",
		"./host=a/convoy.db":                              "./host=a/convoy.db",
		"postgres.db":                                     "postgres.db",
		"port=5432 password='p://w' host=db":              "(not a URL)",
		"postgres:/me:pw@db/x":                            "(not a URL)",
		"postgresql//me:pw@db/x":                          "(not a URL)",
		"postgres://me:pw@a:1,b:2/x":                      "postgres://me@a:1,b:2/x",
		"postgres://me:p@w/d#@db/x":                       "postgres://me@db/x",
		"postgres://me:p?w@db/x":                          "postgres://me@db/x",
		"postgres://db/x?password=pw":                     "postgres://db/x",
		"postgres://db/x?%70assword=p@w&a=b&sslpassword=": "postgres://db/x?a=b",
	} {
		if actual := RedactDatabaseName(name); actual != expected {
			t.Errorf("%s: expected %s, actual %s", name, expected, actual)
		}
	}
}
