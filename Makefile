VERSION = 0.1.0
PREFIX ?= /usr/local
BIN ?= bin
# The tags exclude libc's resolver, so that only the commands that use SQLite link C code.
TAGS = netgo,osusergo,sqlite_omit_load_extension
GOFLAGS = -buildvcs=false -trimpath -tags=$(TAGS) $(if $(RACE),-race)
export GOFLAGS
# Property tests generate the same cases in every run. RAPID_SEED=0 selects a random seed.
export RAPID_SEED ?= 1

# Changing the commit in --version relinks every command, so only "make" records it. "make build", which the tests
# call, reuses the recorded commit while it matches the source tree.
COMMIT = $(shell scripts/dist/commit.sh)
STAMP = $(if $(filter $(COMMIT),$(shell cat $(BIN)/.commit 2>/dev/null)),commit $(COMMIT),development build)
LINK = -s -w -X "convoy/lib/cli.Version=$(VERSION) ($(STAMP))"
STAGE = .cache/stage

GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
ACTIONLINT ?= go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
NFPM ?= go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.49.1

.PHONY: all install uninstall dist
.PHONY: build demo bench test lint clean live-agents test-live manual-options

# Builds the commands in bin/, and the installation tree in $(STAGE).
all:
	@mkdir -p $(BIN) && echo $(COMMIT) >$(BIN)/.commit
	@$(MAKE) --no-print-directory build
	scripts/dist/stage.sh $(BIN) $(STAGE)

build:
	scripts/dist/build.sh $(BIN) '$(LINK)'

# After "make" this builds nothing, so "sudo make install" needs no Go.
install: $(STAGE)
	scripts/dist/install.sh "$(DESTDIR)$(PREFIX)" $(STAGE)

uninstall:
	scripts/dist/install.sh "$(DESTDIR)$(PREFIX)"

$(STAGE): Makefile go.mod $(shell find cmd lib schema man scripts -name testdata -prune -o -print)
	@$(MAKE) --no-print-directory all

dist: STAMP = commit $(COMMIT)
dist:
	scripts/dist/build.sh .cache/dist/bin '$(LINK) $(if $(filter linux,$(shell go env GOOS)),-extldflags=-static)'
	scripts/dist/stage.sh .cache/dist/bin .cache/dist/tree
	NFPM="$(NFPM)" scripts/dist/pack.sh .cache/dist/tree $(VERSION) dist

# Rewrites the OPTIONS section of each command's page in man/ from its grammar.
manual-options: build
	go run ./scripts/man -update $(BIN)

demo: build
	@scripts/demo.sh $(BIN)

# ROWS selects benchmarks by number, as in ROWS='0[1-3]'. A missing baseline program is reported and skipped.
bench: build
	scripts/live/install.sh .cache/peers scripts/bench/package.json || true
	cd scripts/bench && go test -tags=$(TAGS),bench -timeout=60m -run='^TestRow($(ROWS))'

test:
	go test -count=1 -timeout=45m ./...

# Runs the fault tests with a large workload. ARGS are passed to them, as in ARGS=-fault.seed=7.
.PHONY: soak
soak:
	go test -count=1 -timeout=2h -v ./cmd -run='^Test(Faults|Flood)' -fault.messages=10000 -fault.kills=500 -flood.mb=1000 $(ARGS)

# ARGS are passed to go test, as in ARGS="-v -run TestLiveEach/codex". An agent uses up to 600 MB, so only two
# tests run at a time. SANDBOX=1 gives --sandbox to every run of TestLiveEach, as an unprivileged user.
test-live: build live-agents
	go test -count=1 -tags=$(TAGS),live -exec="$(CURDIR)/scripts/live/offline.sh$(if $(SANDBOX), $(CURDIR)/scripts/live/unprivileged.sh)" \
		-parallel=2 -timeout=45m ./cmd -run=TestLive $(ARGS) $(if $(SANDBOX),-live.sandbox)

live-agents:
	scripts/live/install.sh .cache/live

lint:
	go vet ./...
	.ci/vet-darwin.sh
	$(GOLANGCI_LINT) run
	git grep -lzE '^#(!.*[/ ](ba)?sh$$| shellcheck shell=)' -- ':!*.txtar' ':!*.go' ':!*.md' | xargs -0 shellcheck -x
	$(ACTIONLINT)

clean:
	rm -rf bin dist .cache
