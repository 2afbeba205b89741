# The entry points. The work is in hack/, and docs/contributing/development.md lists the settings.

.PHONY: help demo down test soak explore old-bugs mutants bench lint e2e generate images push chaos dist manual

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-9s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: ## Start Kubernetes, the operator, Manager and a backed-up cluster, and leave them up
	@hack/demo

down: ## Remove what demo, e2e and chaos made
	@hack/down

test: ## Run the tests that need only Rust
	cargo test --locked --workspace

soak: ## Run the simulator; SCHEDULES=n and THREADS=n size the run, SEED=n replays one
	cargo run --locked --profile soak -p simulator --bin soak

explore: ## Try every interleaving for small clusters; FAULTS=n and SCENARIO=name set the bound
	cargo run --locked --profile soak -p simulator --bin soak explore

old-bugs: ## Put known bugs into a copy of the planners, and see the simulator catch each
	@hack/old-bugs

mutants: ## Run cargo-mutants on the planners, for hours; ONLY=regex picks mutants by name
	@cargo mutants --version >/dev/null 2>&1 || cargo install --locked cargo-mutants
	cargo mutants --package reconcile-core --output target $(if $(ONLY),--re '$(ONLY)')

bench: ## Measure memory, CPU, writes and time; PARTS="planning idle fleet running large tasks sidecar starts" picks
	@hack/bench $(PARTS)

lint: ## Check the code, the scripts, the charts and the generated files
	@hack/lint

e2e: ## Run the end-to-end suite; E2E="FILTER..." picks tests, IMAGES=real|stand-in the programs
	@hack/e2e $(E2E)

chaos: ## Edit clusters at random while faults strike; SEED=n and MINUTES=30 shape the run
	@hack/chaos

generate: ## Write the CRDs and the plain manifests
	@hack/generate

manual: ## Build the manual as a site in target/manual, and check its links
	@hack/manual

images: ## Build the operator's images
	@hack/images build

push: ## Build the images for the cluster's Nodes, and publish them under REGISTRY=HOST/PATH
	@hack/images push

dist: ## Write a release into dist/: images, charts, install.yaml and the plugin
	@hack/dist
