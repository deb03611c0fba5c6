.PHONY: demo test lint

# A sample migration, with no agent, key or network.
demo:
	cargo run --quiet --locked -- demo

test:
	cargo test --locked

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
