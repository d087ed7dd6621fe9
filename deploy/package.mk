# Installing and packaging, which docs/reference/install.md describes. The Makefile includes this.

PREFIX ?= /usr/local
# The folder on your own server from which krew downloads the plugin's archive.
DIST_URL ?=

ifeq ($(origin ARCH),command line)
$(error ARCH is always this machine's; for another, run make image ARCHS=$(ARCH))
endif
# In Go's spelling, which images and krew both use.
ARCH := $(patsubst x86_64,amd64,$(patsubst aarch64,arm64,$(shell uname -m)))
# The image's architectures. Any but this machine's is built with Debian's cross compiler.
ARCHS ?= $(ARCH)

DIST := $(BUILD)/dist
SOURCE_ARCHIVE := $(DIST)/reclaimd-$(VERSION).tar.gz
CHART_ARCHIVE := $(DIST)/reclaimd-$(VERSION).tgz
PLUGIN_ARCHIVE := $(DIST)/kubectl-reclaim-$(VERSION)-linux-$(ARCH).tar.gz
IMAGE_ARCHIVE := $(DIST)/reclaimd-$(VERSION)-linux$(subst $() ,,$(ARCHS:%=-%)).oci.tar
# The folder from which the image takes CRIU, or `none`.
CRIU ?= $(BUILD)/criu
BINARIES := $(PROGRAMS:%=$(BUILD)/bin/%)

# Packing takes seconds, so each target does it anew rather than track all that goes in.
PACKAGE = VERSION=$(VERSION) ARCH=$(ARCH) CRIU=$(CRIU) deploy/package/$1
PACKAGE_SCRIPTS := $(wildcard deploy/package/*)

.PHONY: install uninstall dist chart image image-root

install uninstall: export PREFIX := $(PREFIX)
dist: export DIST_URL := $(DIST_URL)

install: all ## install under PREFIX (/usr/local), and DESTDIR if it is given
	@$(call PACKAGE,install) install $(BINARIES)

uninstall: ## remove what install put there
	@$(call PACKAGE,install) uninstall $(BINARIES)

chart: ## package the Helm chart into build/dist
	@$(call PACKAGE,chart) $(CHART_ARCHIVE)

dist: all chart ## pack the source, the chart and the plugin for krew
	@$(call PACKAGE,source) $(SOURCE_ARCHIVE) $(BUILD)
	@$(call PACKAGE,plugin) $(PLUGIN_ARCHIVE) $(DIST)/reclaim.yaml $(BUILD)/bin/kubectl-reclaim
	@cd $(DIST) && sha256sum $(notdir $(SOURCE_ARCHIVE) $(CHART_ARCHIVE) $(PLUGIN_ARCHIVE)) \
		reclaim.yaml >SHA256SUMS

$(BUILD)/criu:
	@deploy/package/criu $@ $(ARCH)

image image-root: $(filter-out none,$(CRIU))

image: all ## build an OCI image into build/dist, with no container engine; ARCHS='amd64 arm64' for both
	+@for arch in $(filter-out $(ARCH),$(ARCHS)); do \
		$(call PACKAGE,cross) $(BUILD)/$$arch $$arch $(PARALLEL) || exit; done
	@$(call PACKAGE,image) $(IMAGE_ARCHIVE) $(BUILD) $(ARCHS)

# The image's files, unpacked, for the Containerfile.
image-root: all
	@rm -rf $(BUILD)/image-root
	@$(call PACKAGE,image-root) $(BUILD)/image-root $(BINARIES)
