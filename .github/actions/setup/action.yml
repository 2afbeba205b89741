name: Set up
description: Rust, its build cache, and the package lists and micromamba that hack/tools needs

runs:
  using: composite
  steps:
    - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      shell: bash
    - if: runner.os == 'Linux'
      run: sudo apt-get update
      shell: bash
    - uses: Swatinem/rust-cache@v2
      with:
        key: ${{ matrix.target }}
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    - run: echo "$HOME/micromamba-bin" >>"$GITHUB_PATH"
      shell: bash
