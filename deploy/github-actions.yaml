# Builds a CMake project through a farm. Copy it to .github/workflows/, and define the variables
# PHID_REPOSITORY, PHID_REVISION and PHID_FARM, and the secret PHID_FARM_READ_TOKEN.
# Keep PHID_FARM_WRITE_TOKEN in an environment named `farm` that only `main` may use.
name: build
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    environment: ${{ github.event_name == 'push' && 'farm' || '' }}
    env:
      PHID_FARM: ${{ vars.PHID_FARM }}
      PHID_FARM_TOKEN: ${{ secrets.PHID_FARM_WRITE_TOKEN || secrets.PHID_FARM_READ_TOKEN }}
      PHID_FARM_READ_ONLY: ${{ github.event_name != 'push' }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        id: phid
        with:
          path: ~/.cargo/bin/phid
          key: phid-${{ vars.PHID_REVISION }}
      - name: Install phid
        if: steps.phid.outputs.cache-hit != 'true'
        env:
          REPOSITORY: ${{ vars.PHID_REPOSITORY }}
          REVISION: ${{ vars.PHID_REVISION }}
        run: cargo install --locked --git "$REPOSITORY" --rev "$REVISION" phid
      - name: Build
        run: |
          cmake -G Ninja -B build -DCMAKE_BUILD_TYPE=Release \
            -DCMAKE_C_COMPILER=clang -DCMAKE_C_COMPILER_LAUNCHER=phid \
            -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_COMPILER_LAUNCHER=phid
          cmake --build build
      # The runner is gone after the last step, and with it any upload that was still under way.
      - name: Finish the uploads
        if: always()
        run: |
          phid stats
          phid stop
