# make -C crates/c install [PREFIX=/usr/local] [DESTDIR=]

PREFIX ?= /usr/local
ROOT := $(DESTDIR)$(abspath $(PREFIX))
BUILT := $(or $(CARGO_TARGET_DIR),../../target)/release
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' ../../Cargo.toml)

.PHONY: all install
all:
	cargo build --release --locked -p ticksnap-c

install: all
	install -D -m 644 -t $(ROOT)/include include/ticksnap.h include/ticksnap.hpp
	install -D -m 644 -t $(ROOT)/lib $(BUILT)/libticksnap.so $(BUILT)/libticksnap.a
	install -d $(ROOT)/lib/pkgconfig
	sed 's|@PREFIX@|$(abspath $(PREFIX))|; s|@VERSION@|$(VERSION)|' ticksnap.pc.in > $(ROOT)/lib/pkgconfig/ticksnap.pc
