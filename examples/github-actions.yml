# Copy to .github/workflows/fanout.yml.
name: fanout verify

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          # The whole history lets verify audit each commit and name the one that broke a contract.
          fetch-depth: 0
          persist-credentials: false

      - name: Install fanout
        env:
          # A repository variable: the git URL that you install fanout from.
          SOURCE: ${{ vars.FANOUT_GIT_URL }}
        run: cargo install --locked --git "$SOURCE" fanout

      # Install the project's own toolchain here. The plan's `setup` does the rest.

      - name: Verify
        # Add --merged-only while the migration is still under way.
        run: fanout verify plan.toml --junit fanout.xml

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: fanout-junit
          path: fanout.xml
