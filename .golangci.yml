version: "2"
run:
  allow-serial-runners: true # wait for another run, instead of failing
  build-tags: [netgo, osusergo, sqlite_omit_load_extension, live, bench]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, nolintlint, rowserrcheck, unconvert, unparam, wastedassign]
  settings:
    errcheck:
      exclude-functions: [(*convoy/lib/runtime/adapter.Turn).Fail] # it returns what it recorded
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: lib/web/.*_test\.go, linters: [bodyclose]} # the rig closes every body as its test ends
formatters:
  enable: [gofmt]
