# A GitHub Actions workflow that gates a server's pull request against its main branch.
# NOT RUN on GitHub. Copy it to .github/workflows/, and pull-request.toml to your repository's root.
name: locarena
on: pull_request
permissions:
  contents: read
jobs:
  no-regression:
    runs-on: ubuntu-latest
    env:
      LOCARENA_CACHE: ${{ github.workspace }}/cache
    steps:
      - uses: actions/checkout@v4
        with: { path: change }
      - uses: actions/checkout@v4
        with: { path: main, ref: "${{ github.base_ref }}" }
      - uses: actions/cache@v4
        with: { path: cache, key: locarena-1 }
      # Set the repository variable LOCARENA_GIT to where you clone locarena from.
      - run: cargo install --locked --git "$SOURCE"
        env: { SOURCE: "${{ vars.LOCARENA_GIT }}" }
      - name: Build both servers
        run: for side in main change; do (cd $side && npm ci && npm run build); done
      # Main's manifest, so that a change can't loosen its own gate.
      - run: cp main/pull-request.toml . && locarena run pull-request.toml --fail-on-regression
      - if: always()
        run: locarena report bundles/pull-request-001 --format md >> "$GITHUB_STEP_SUMMARY"
