# Each target first installs the Debian packages that it needs, unless OFFLINE is set.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
# Loaders read only /etc, which an installation outside /usr may have no right to change.
ICDDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc/OpenCL/vendors
# The version of clang and llvm-spirv to install, and for the packages to depend on.
LLVM ?= 15

# `debug` reuses what `make test` has built.
PROFILE ?= release
PROGRAMS ?= 100000
FUZZ_SECONDS ?= 1800
KERNELS ?= 2000
# `sample` is the part that CI runs.
PIGLIT ?= all
# The simulator is too slow for `clpeak`, and takes hours over `pyopencl`.
APPLICATIONS ?= clblast clpeak ffmpeg hashcat opencv pyopencl
# An emulated processor is too slow for the cases about cost.
GUEST_TESTS ?= syncobj events_

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
BUILD := $(or $(CARGO_TARGET_DIR),target)/$(PROFILE)
INSTALL := DESTDIR="$(DESTDIR)" PREFIX="$(PREFIX)" LIBDIR="$(LIBDIR)" ICDDIR="$(ICDDIR)" VERSION=$(VERSION) packaging/install
CARGO_BUILD := cargo build --locked $(if $(filter release,$(PROFILE)),--release)
KATYDID_ORACLES ?= $(CURDIR)/target/oracles/bin
KATYDID_NEIGHBOURS ?= $(CURDIR)/target/neighbours
export KATYDID_ORACLES
ifdef OFFLINE
export CARGO_NET_OFFLINE := true
endif

FRONT_END_PACKAGES := clang-$(LLVM) llvm-spirv-$(LLVM) libclc-$(LLVM)
BUILD_PACKAGES := gcc libc6-dev $(FRONT_END_PACKAGES) ocl-icd-opencl-dev
TEST_PACKAGES := $(BUILD_PACKAGES) clinfo libclblast1 libdrm-dev libopenmpi-dev openmpi-bin spirv-tools
BUNDLE_PACKAGES := $(BUILD_PACKAGES) binutils patchelf xz-utils
SCRIPTS := .ci/run $(shell grep -rlx '\#!/usr/bin/env bash' packaging scripts) scripts/drm-guest-init

.PHONY: build demo deps test test-long test-compiler test-faults test-drm-guest fuzz lint bundle clean
.PHONY: all install uninstall deb source test-install test-deb test-source bench-load
.PHONY: test-piglit test-applications
.NOTPARALLEL:

# All that `make install` copies.
all: build
	@scripts/install-packages jq
	rm -rf $(BUILD)/help
	$(BUILD)/katydid help-files $(BUILD)/help
	packaging/crate-licenses >$(BUILD)/crate-licenses.txt

build:
	@scripts/install-packages $(BUILD_PACKAGES)
	$(CARGO_BUILD)

demo:
	@scripts/install-packages $(BUILD_PACKAGES)
	$(CARGO_BUILD) --package katydid
	$(CC) -O2 -Wall -Wextra examples/user_event.c -lOpenCL -o $(BUILD)/user_event
	$(BUILD)/katydid run -- $(BUILD)/user_event

# Under sudo there is seldom a cargo, and root should not own the build.
install: $(if $(and $(SUDO_USER),$(wildcard $(BUILD)/crate-licenses.txt)),,all)
	$(INSTALL) $(BUILD)

uninstall:
	$(INSTALL) --remove

deb: all
	@scripts/install-packages build-essential debhelper
	VERSION=$(VERSION) FRONT_END_PACKAGES="$(FRONT_END_PACKAGES)" packaging/make-deb $(BUILD) dist

source:
	packaging/make-source katydid-$(VERSION) dist/katydid-$(VERSION).tar.gz

deps: target/neighbours/libRusticlOpenCL.so.1 $(KATYDID_ORACLES)/nvdisasm target/kernel-headers/nouveau_drm.h
	@scripts/install-packages $(TEST_PACKAGES)

test: deps
	KATYDID_NEIGHBOURS="$(KATYDID_NEIGHBOURS)" cargo test --locked --workspace --no-fail-fast

test-install:
	packaging/test-install PROFILE=$(PROFILE)

test-deb: deb
	@scripts/install-packages lintian lsb-release mmdebstrap
	packaging/test-deb dist

test-source:
	packaging/test-source PROFILE=$(PROFILE)

# What the driver costs a machine that has no Hopper.
bench-load: build
	KATYDID_LIBRARY=$(BUILD)/libkatydid.so cargo run --locked --package opencl-client --example load_time

# On the GPU if there is one, and on the simulator if not.
test-long: build
	KATYDID_PROGRAMS=$(PROGRAMS) $(BUILD)/katydid selftest --verbose random_programs

# Random IR through the passes, and generated OpenCL C through the whole compiler.
test-compiler: build
	KATYDID_SEEDS=0..$(KERNELS)0 cargo test --locked --package isa-ir --test ir random
	scripts/test-kernels $(BUILD)/katydid 0 $(KERNELS)

test-piglit: build target/piglit
	@scripts/install-packages libegl1 $(if $(filter all,$(PIGLIT)),libgl1 libwaffle-1-0 libxkbcommon0)
	$(BUILD)/katydid run -- scripts/run-piglit target/piglit $(PIGLIT)

test-applications: build target/python/test
	@scripts/install-packages clblast-tests clpeak ffmpeg hashcat
	PATH="$(CURDIR)/target/python/bin:$$PATH" PYOPENCL_TESTS=target/python/test \
		$(BUILD)/katydid run -- scripts/run-applications target/application-logs $(APPLICATIONS)

# Every kind of mishap at every ioctl of a workload; `make test` takes a sample.
test-faults: build
	KATYDID_DEVICE=sim KATYDID_FAULTS_STRIDE=1 $(BUILD)/katydid selftest --verbose faults/

# The simulator runs the jobs, and a real kernel in an emulated guest keeps the syncobjs.
test-drm-guest: build target/drm-guest/initramfs
	scripts/drm-guest-run target/drm-guest $(BUILD)/katydid-selftest --limit 600 $(GUEST_TESTS)

# The SPIR-V reader and the program binary loader, side by side.
fuzz:
	@scripts/install-packages $(TEST_PACKAGES) g++
	scripts/fuzz $(FUZZ_SECONDS)

lint:
	@scripts/install-packages $(TEST_PACKAGES) shellcheck
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --features katydid-fuzz/targets -- -D warnings
	shellcheck $(SCRIPTS)

bundle: all target/bundle/front-end.tar.xz
	@scripts/install-packages $(BUNDLE_PACKAGES)
	packaging/make-bundle $(BUILD) target/bundle/front-end.tar.xz dist/katydid-bundle.tar.xz

clean:
	rm -rf target dist

target/bundle/front-end.tar.xz: packaging/pack-front-end
	@scripts/install-packages $(BUNDLE_PACKAGES)
	packaging/pack-front-end $@

$(CURDIR)/target/oracles/bin/nvdisasm:
	scripts/install-oracles target/oracles

target/neighbours/libRusticlOpenCL.so.1:
	scripts/install-neighbours $(@D)

target/piglit:
	scripts/install-piglit $@

target/python/test:
	@scripts/install-packages g++ python3-dev python3-venv
	scripts/install-python-applications $(@D)

target/kernel-headers/nouveau_drm.h:
	@scripts/install-packages $(TEST_PACKAGES)
	scripts/install-kernel-headers $(@D)

target/drm-guest/initramfs: scripts/drm-guest-build scripts/drm-guest-init
	@scripts/install-packages kmod xz-utils
	scripts/drm-guest-build $(@D)
