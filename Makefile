.PHONY: demo test lint lint-examples test-agents test-browser test-cluster test-forge test-install test-old-git test-soak test-toolchains bench docs

# A sample migration, with no agent, key or network.
demo:
	cargo run --quiet --locked -- demo

test:
	cargo test --locked

# The HTML report in headless Chromium, which must be on PATH.
test-browser:
	cargo test --locked --test it -- --ignored browser::

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings

# The scripts of the Express example and of the forge tests. Needs Node and shellcheck.
LINTERS = .tools/linters/node_modules

lint-examples:
	npm install --prefix .tools/linters --no-audit --no-fund eslint@8.57.1 typescript@5.6.3 @types/node@20.17.6
	$(LINTERS)/.bin/eslint examples/express/tools/*.mjs
	$(LINTERS)/.bin/tsc --noEmit --strict --allowJs --checkJs --skipLibCheck --module nodenext --target es2022 \
		--typeRoots $(LINTERS)/@types --types node examples/express/tools/*.mjs
	shellcheck examples/express/migrate.sh examples/express/tools/*.sh tests/forge/run

# The real coding CLIs against a scripted model, with no key or network. Needs Linux and Node 20.
AGENT_CLIS = @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 opencode-ai@1.19.5

test-agents:
	grep -qxsF '$(AGENT_CLIS)' .tools/installed || npm install --global --prefix .tools --no-audit --no-fund $(AGENT_CLIS)
	echo '$(AGENT_CLIS)' > .tools/installed
	cargo build --locked
	tests/agents/run "$${CARGO_TARGET_DIR:-target}/debug/fanout" nobody
	tests/agents/run "$${CARGO_TARGET_DIR:-target}/debug/fanout" root --test-name-pattern='works and reviews'

# Real package managers and build tools, with their registries. Needs Linux, Node, Python and micromamba.
TOOLCHAINS = $(CURDIR)/.tools/toolchains

$(TOOLCHAINS)/installed:
	micromamba create --yes --quiet --prefix '$(TOOLCHAINS)/conda' --channel conda-forge go-nocgo gradle
	npm install --global --prefix '$(TOOLCHAINS)/node' --no-audit --no-fund pnpm@10 yarn@1
	ln -sf "$$(command -v node)" "$$(command -v npm)" '$(TOOLCHAINS)/node/bin'
	python3 -m venv '$(TOOLCHAINS)/python'
	'$(TOOLCHAINS)/python/bin/pip' install --quiet poetry uv
	touch '$@'

WITH_TOOLS = FANOUT_TEST_TOOLS="$(TOOLCHAINS)/node/bin:$(TOOLCHAINS)/python/bin:$(TOOLCHAINS)/conda/bin:$$(rustc --print sysroot)/bin"

test-toolchains: $(TOOLCHAINS)/installed
	$(WITH_TOOLS) cargo test --locked --test it -- --ignored toolchains:: import_graphs::

# Runs on three hosts and a real Temporal server, in network namespaces. Needs Linux, and micromamba or `temporal`.
TEMPORAL ?= $(CURDIR)/.tools/temporal/bin/temporal

test-cluster:
	test -x '$(TEMPORAL)' || micromamba create --yes --quiet --prefix '$(CURDIR)/.tools/temporal' --channel conda-forge temporalio-cli=1.7.0
	FANOUT_TEST_TEMPORAL='$(TEMPORAL)' cargo test --locked --features temporal --test cluster \
		--config 'target."cfg(unix)".runner = "tests/cluster/run"' -- --test-threads 4 $(ARGS)

# Pull requests on a real Gitea, and the real gh and glab against a mock, with only loopback. Needs Linux, npm and micromamba.
FORGE = $(CURDIR)/.tools/forge

$(FORGE)/installed:
	micromamba create --yes --quiet --prefix '$(FORGE)/conda' --channel conda-forge gitea=1.25.5 gh=2.102.0 glab=1.91.0
	cd '$(FORGE)' && npm pack --silent @octokit/openapi@24.0.0 && \
		tar -xzf octokit-openapi-*.tgz --strip-components 2 package/generated/api.github.com.json && rm octokit-openapi-*.tgz
	touch '$@'

test-forge: $(FORGE)/installed
	FANOUT_TEST_FORGE='$(FORGE)' cargo test --locked --test forge \
		--config 'target."cfg(unix)".runner = "tests/forge/run"' -- --ignored $(ARGS)

# At least 200 runs killed at random moments, each resumed.
test-soak:
	cargo test --locked --test it -- --ignored --nocapture soak

# The figures in docs/performance.md. ONLY names some workloads; PEER is a peer's driver script.
bench: $(TOOLCHAINS)/installed
	$(WITH_TOOLS) cargo bench --locked --bench bench -- $(ONLY)

# Debian 12's git is 2.39, the oldest that fanout supports.
OLD_GIT = /usr/bin/git

test-old-git:
	$(OLD_GIT) version
	FANOUT_TEST_GIT=$(OLD_GIT) cargo test --locked --test it

# What a user gets from the packaged crate runs outside this checkout.
test-install:
	tests/install.sh

docs:
	UPDATE_DOCS=1 cargo test --locked --test it the_reference_is_what_help_says
