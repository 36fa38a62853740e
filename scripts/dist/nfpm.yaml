# Another project's package is named convoy, and apt would take it for a newer version.
name: convoy-agents
version: ${VERSION}
arch: ${ARCH}
section: devel
priority: optional
maintainer: The Convoy authors
license: MIT
description: |-
  run coding agents unattended from a durable queue
  Convoy is a kit of small commands that queue work for coding agents, supervise
  them and keep all that they did, in one SQLite file and with no daemon.
recommends: [bubblewrap]
contents:
  - {src: usr, dst: /usr, type: tree}
deb:
  compression: none # pack.sh does it
