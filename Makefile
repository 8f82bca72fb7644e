# Each target first installs the Debian packages that it needs.

# `debug` reuses what `make test` has built.
PROFILE ?= release
PROGRAMS ?= 100000
FUZZ_SECONDS ?= 1800
# An emulated processor is too slow for the cases about cost.
KERNELS ?= 2000
GUEST_TESTS ?= syncobj events_

BUILD := target/$(PROFILE)
CARGO_BUILD := cargo build --locked $(if $(filter release,$(PROFILE)),--release)
KATYDID_ORACLES ?= $(CURDIR)/target/oracles/bin
export KATYDID_ORACLES

BUILD_PACKAGES := gcc libc6-dev clang-15 llvm-spirv-15 libclc-15 ocl-icd-opencl-dev
TEST_PACKAGES := $(BUILD_PACKAGES) clinfo libdrm-dev spirv-tools
BUNDLE_PACKAGES := $(BUILD_PACKAGES) binutils jq patchelf xz-utils
SCRIPTS := .ci/run $(shell grep -rlx '\#!/usr/bin/env bash' scripts) scripts/drm-guest-init

.PHONY: build demo deps test test-long test-compiler test-faults test-drm-guest fuzz lint bundle clean
.NOTPARALLEL:

build:
	@scripts/install-packages $(BUILD_PACKAGES)
	$(CARGO_BUILD)

demo:
	@scripts/install-packages $(BUILD_PACKAGES)
	$(CARGO_BUILD) --package katydid
	$(CC) -O2 -Wall -Wextra examples/user_event.c -lOpenCL -o $(BUILD)/user_event
	$(BUILD)/katydid run -- $(BUILD)/user_event

deps: $(KATYDID_ORACLES)/nvdisasm target/kernel-headers/nouveau_drm.h
	@scripts/install-packages $(TEST_PACKAGES)

test: deps
	cargo test --locked --workspace --no-fail-fast

# On the GPU if there is one, and on the simulator if not.
test-long: build
	KATYDID_PROGRAMS=$(PROGRAMS) $(BUILD)/katydid selftest --verbose random_programs

# Random IR through the passes, and generated OpenCL C through the whole compiler.
test-compiler: build
	KATYDID_SEEDS=0..$(KERNELS)0 cargo test --locked --package isa-ir --test ir random
	KATYDID_DEVICE=sim KATYDID_KERNELS=$(KERNELS) $(BUILD)/katydid selftest --verbose generated_kernels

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

bundle: build target/bundle/front-end.tar.xz
	@scripts/install-packages $(BUNDLE_PACKAGES)
	scripts/make-bundle $(BUILD) target/bundle/front-end.tar.xz dist/katydid-bundle.tar.xz

clean:
	rm -rf target dist

target/bundle/front-end.tar.xz: scripts/pack-front-end
	@scripts/install-packages $(BUNDLE_PACKAGES)
	scripts/pack-front-end $@

$(CURDIR)/target/oracles/bin/nvdisasm:
	scripts/install-oracles target/oracles

target/kernel-headers/nouveau_drm.h:
	@scripts/install-packages $(TEST_PACKAGES)
	scripts/install-kernel-headers $(@D)

target/drm-guest/initramfs: scripts/drm-guest-build scripts/drm-guest-init
	@scripts/install-packages kmod xz-utils
	scripts/drm-guest-build $(@D)
